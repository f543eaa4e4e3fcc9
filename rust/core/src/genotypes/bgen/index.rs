//! The rows of a .bgi index, which spare a walk through the variants' headers.

use super::header::{Header, Site};

pub struct Listed<'a> {
    pub start: u64,
    pub size: u32,
    alleles: u16,
    position: u32,
    /// The chromosome, the rsid and the first two alleles.
    names: [&'a [u8]; 4],
}

/// In the file's order, or `None` unless the rows cover a file of `size` bytes exactly.
///
/// `text` has a line for each row, with the fields of [`Listed`] separated by tabs.
pub fn parse<'a>(text: &'a [u8], header: &Header, size: u64) -> Option<Vec<Listed<'a>>> {
    let lines = text.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
    let mut rows = lines.map(Listed::parse).collect::<Option<Vec<_>>>()?;
    rows.sort_unstable_by_key(|row| row.start);
    let follow = |end: u64, row: &Listed| (row.start == end).then(|| end + u64::from(row.size));
    let end = rows.iter().try_fold(header.first_variant, follow)?;
    (end == size && rows.len() == header.variants).then_some(rows)
}

fn number<T: std::str::FromStr>(text: Option<&[u8]>) -> Option<T> {
    str::from_utf8(text?).ok()?.parse().ok()
}

impl<'a> Listed<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let mut fields = line.split(|byte| *byte == b'\t');
        Some(Self {
            start: number(fields.next())?,
            size: number(fields.next())?,
            alleles: number(fields.next())?,
            position: number(fields.next())?,
            names: [fields.next()?, fields.next()?, fields.next()?, fields.next()?],
        })
    }

    /// `None` if the index does not hold every allele.
    pub fn site(&self) -> Option<Site> {
        let [chromosome, rsid, first, second] = self.names;
        (self.alleles == 2).then(|| Site {
            name: Vec::new(),
            rsid: rsid.into(),
            chromosome: chromosome.into(),
            position: self.position,
            alleles: vec![first.into(), second.into()],
            offset: self.start,
            length: self.size,
        })
    }
}
