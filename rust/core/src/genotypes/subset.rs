//! A choice of samples, prepared once for gathering from many blocks.

use crate::kernel::bits::Pick;

#[derive(Clone)]
pub struct Subset {
    indices: Vec<u32>,
    picks: Vec<Pick>,
}

impl Subset {
    /// From one flag for each sample.
    pub fn new(chosen: impl IntoIterator<Item = bool>) -> Self {
        let indices: Vec<u32> =
            (0..).zip(chosen).filter(|pair| pair.1).map(|pair| pair.0).collect();
        let mut offset = 0;
        let pick = |samples: &[u32]| {
            let mask = samples.iter().fold(0, |mask, sample| mask | 3 << (sample % 32 * 2));
            let pick = Pick { word: samples[0] / 32, offset, mask };
            offset += 2 * samples.len() as u32;
            pick
        };
        let picks = indices.chunk_by(|a, b| a / 32 == b / 32).map(pick).collect();
        Self { indices, picks }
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

    pub(super) fn picks(&self) -> &[Pick] {
        &self.picks
    }
}
