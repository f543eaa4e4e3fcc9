//! Genotype sources, and the blocks that they all hand out.

pub mod bed;
pub mod bgen;
mod block;
mod carriers;
pub mod pgen;
mod row;
mod split;
mod subset;
pub mod vcf;

pub use block::{Block, MISSING};
pub(crate) use block::{FLOAT_UNIT, pack_counts};
pub use carriers::Carriers;
pub use row::{Row, Tally};
pub use split::Split;
pub use subset::Subset;

use crate::Result;

/// The most samples a source may have; the integer sums cannot overflow below it.
pub const MAX_SAMPLES: usize = 1 << 24;

/// Anything that genotypes can be read from, by any thread and in any order.
///
/// A genotype counts ALT alleles on a scale of 0 to 2, so a haploid call is 0 or 2.
pub trait Source: Send + Sync {
    fn samples(&self) -> usize;

    fn variants(&self) -> usize;

    /// Whether blocks may hold dosages rather than calls.
    fn has_dosages(&self) -> bool {
        false
    }

    /// Reads the given variants, each of which is below [`Source::variants`], as a dense block.
    fn read(&self, variants: &[u32]) -> Result<Block>;

    /// Likewise, but a variant is a list if at most `most` samples differ from a homozygote.
    fn read_split(&self, variants: &[u32], most: usize) -> Result<Split> {
        Ok(Split::all_dense(self.read(variants)?).list_more(most))
    }

    /// Every variant as a list, however long.
    fn read_carriers(&self, variants: &[u32]) -> Result<Vec<Carriers>> {
        Ok(self.read_split(variants, usize::MAX)?.lists)
    }

    /// The IDs of variants that the variant table left blank because an index lacks them.
    fn ids(&self, variants: &[u32]) -> Result<Vec<String>> {
        Ok(vec![".".into(); variants.len()])
    }

    /// How many variants to read at a time: enough to keep the kernel busy, in bounded memory.
    fn block_size(&self) -> usize {
        let bytes = if self.has_dosages() { 4 * self.samples() } else { self.samples() / 4 };
        ((4 << 20) / bytes.max(1)).clamp(if self.has_dosages() { 16 } else { 64 }, 128) / 4 * 4
    }
}

/// The variant table of a file that holds its own, with one row for each ALT allele.
#[derive(Default)]
pub struct Variants {
    /// A line for each row: chromosome, position, ID, REF and ALT, separated by tabs.
    pub text: Vec<u8>,
}

/// A field of the variant table: never empty, and without tabs or line ends.
fn printable(field: &[u8]) -> impl Iterator<Item = u8> {
    let visible = |byte: &u8| if byte.is_ascii_control() { b' ' } else { *byte };
    if field.is_empty() { b"." } else { field }.iter().map(visible)
}

impl Variants {
    fn push(&mut self, chromosome: &[u8], position: u64, id: &[u8], reference: &[u8], alt: &[u8]) {
        let position = position.to_string();
        for field in [chromosome, position.as_bytes(), id, reference, alt] {
            self.text.extend(printable(field));
            self.text.push(b'\t');
        }
        self.text.pop();
        self.text.push(b'\n');
    }
}
