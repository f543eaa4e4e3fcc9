//! The chromosome of a variant whose field for it is blank.

use super::header::Site;

pub fn is_blank(chromosome: &[u8]) -> bool {
    matches!(chromosome, b"" | b"." | b"NA")
}

fn is_chromosome(text: &[u8]) -> bool {
    let short = text.trim_prefix(b"chr");
    matches!(short, [b'0'..=b'9'] | [b'0'..=b'9', b'0'..=b'9'])
        || matches!(short, b"X" | b"Y" | b"XY" | b"M" | b"MT" | b"PAR1" | b"PAR2")
}

/// Finds chromosomes in IDs: UK Biobank's haplotypes have `21` as the ID, and others `21:123_A_G`.
#[derive(Default)]
pub struct FromIds {
    latest: Vec<u8>,
    bare_ids: usize,
    runs: usize,
}

impl FromIds {
    pub fn find<'a>(&mut self, site: &'a Site) -> Option<&'a [u8]> {
        let position = site.position.to_string();
        for id in [&site.name, &site.rsid] {
            let mut pieces = id.split(|byte| b":_-".contains(byte));
            let first = pieces.next()?;
            if is_chromosome(first) && pieces.next() == Some(position.as_bytes()) {
                return Some(first);
            }
        }
        self.bare_ids += 1;
        self.runs += usize::from(self.latest != site.name);
        self.latest.clone_from(&site.name);
        is_chromosome(&site.name).then_some(&site.name)
    }

    /// Whether IDs that were taken for chromosomes change so often that they number the variants.
    pub fn are_serial(&self) -> bool {
        self.runs > 1 && 2 * self.runs > self.bare_ids
    }
}
