//! Which genotypes to hold.

use std::borrow::Cow;

use crate::Result;
use crate::genotypes::{Block, Source, Subset};

/// Some variants of one source.
pub struct Piece<'a> {
    pub source: &'a dyn Source,
    pub variants: &'a [u32],
    /// For each sample of the matrix, its place in the source, or -1.
    pub samples: &'a [i64],
}

impl Piece<'_> {
    /// The samples as a subset, if the source has them all and in order.
    pub(crate) fn as_subset(&self) -> Option<Subset> {
        let mut chosen = vec![false; self.source.samples()];
        for place in self.samples {
            *chosen.get_mut(usize::try_from(*place).ok()?)? = true;
        }
        self.samples.is_sorted_by(|a, b| a < b).then(|| Subset::new(chosen))
    }

    pub(crate) fn read(&self, variants: &[u32], subset: Option<&Subset>) -> Result<Block> {
        let mut block = self.source.read(variants)?;
        if let Cow::Owned(calls) = block.calls() {
            block = calls;
        }
        if let Some(subset) = subset {
            let whole = subset.len() == block.samples();
            return Ok(if whole { block } else { block.select(subset).into_owned() });
        }
        let (mut all, mut counts) = (vec![0; block.samples()], Vec::new());
        for row in block.rows() {
            row.write(&mut all, |dosage| if dosage.is_nan() { -1 } else { dosage as i8 });
            counts
                .extend(self.samples.iter().map(|place| *all.get(*place as usize).unwrap_or(&-1)));
        }
        Ok(Block::from_counts(&counts, block.len(), self.samples.len()).expect("they were calls"))
    }
}
