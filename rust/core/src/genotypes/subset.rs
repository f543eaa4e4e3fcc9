//! A choice of samples, prepared once for gathering from many blocks.

use crate::kernel::bits::Pick;

#[derive(Clone)]
pub struct Subset {
    indices: Vec<u32>,
    picks: Vec<Pick>,
    /// For each 32 samples: a bit for each that is chosen, and how many before them are.
    ranks: Vec<(u32, u32)>,
}

impl Subset {
    /// From one flag for each sample.
    pub fn new(chosen: impl IntoIterator<Item = bool>) -> Self {
        let indices: Vec<u32> =
            (0..).zip(chosen).filter(|pair| pair.1).map(|pair| pair.0).collect();
        let mut shift = 0;
        let pick = |samples: &[u32]| {
            let mask = samples.iter().fold(0, |mask, sample| mask | 3 << (sample % 32 * 2));
            let end = shift + 2 * samples.len() as u8;
            let pick = Pick { word: samples[0] / 32, shift, fills_word: end >= 64, mask };
            shift = end % 64;
            pick
        };
        let picks = indices.chunk_by(|a, b| a / 32 == b / 32).map(pick).collect();
        let mut ranks = vec![(0, 0); indices.last().map_or(0, |last| *last as usize / 32 + 1)];
        for (place, sample) in indices.iter().enumerate().rev() {
            let rank = &mut ranks[*sample as usize / 32];
            *rank = (rank.0 | 1 << (sample % 32), place as u32);
        }
        Self { indices, picks, ranks }
    }

    pub fn len(&self) -> usize {
        self.indices.len()
    }

    pub fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }

    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// The chosen entries of a slice that has one for every sample.
    pub fn pick<T: Copy>(&self, all: &[T]) -> Vec<T> {
        self.indices.iter().map(|sample| all[*sample as usize]).collect()
    }

    /// A sample's place among the chosen, which means nothing unless the second value says it is one.
    #[inline(always)]
    pub(super) fn place(&self, sample: u32) -> (u32, bool) {
        let (chosen, before) = self.ranks.get(sample as usize / 32).copied().unwrap_or_default();
        let bit = 1 << (sample % 32);
        (before + (chosen & (bit - 1)).count_ones(), chosen & bit != 0)
    }

    pub(super) fn picks(&self) -> &[Pick] {
        &self.picks
    }
}
