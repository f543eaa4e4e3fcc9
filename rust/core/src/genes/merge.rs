//! Several variants as one: each person's largest dosage among them.

use crate::genotypes::{Carriers, FLOAT_UNIT, MISSING};

/// Scratch space, which is all zero between merges.
pub struct Merger {
    largest: Vec<u32>,
    /// A bit for each sample.
    touched: Vec<u64>,
}

impl Merger {
    pub fn new(samples: usize) -> Self {
        Self { largest: vec![0; samples], touched: vec![0; samples.div_ceil(64)] }
    }

    /// Everyone who is not listed has 0. As in regenie, a person is missing only if missing in all.
    pub fn merge(&mut self, lists: &[&Carriers]) -> Carriers {
        let first = lists[0];
        let is_alike = lists.iter().all(|list| list.unit == first.unit);
        let unit = if is_alike { first.unit } else { FLOAT_UNIT };
        for list in lists {
            for (sample, value) in list.entries().filter(|entry| entry.1 != MISSING) {
                let scaled = || u64::from(value) * u64::from(unit) / u64::from(list.unit);
                self.raise(sample, if is_alike { value } else { scaled() as u32 });
            }
        }
        for (sample, _) in first.entries().filter(|entry| entry.1 == MISSING) {
            let lacks = |list: &&Carriers| {
                list.samples.binary_search(&sample).is_ok_and(|at| list.values[at] == MISSING)
            };
            if lists[1..].iter().all(lacks) {
                self.raise(sample, MISSING);
            }
        }
        let count = self.touched.iter().map(|word| word.count_ones() as usize).sum();
        let mut samples = Vec::with_capacity(count);
        for (word, start) in self.touched.iter_mut().zip((0..).step_by(64)) {
            while *word != 0 {
                samples.push(start + word.trailing_zeros());
                *word &= *word - 1;
            }
        }
        let taken = |sample: &u32| std::mem::take(&mut self.largest[*sample as usize]);
        let values = samples.iter().map(taken).collect();
        Carriers { samples, values, common: 0, unit, total: first.total }
    }

    fn raise(&mut self, sample: u32, value: u32) {
        let at = sample as usize;
        self.largest[at] = self.largest[at].max(value);
        self.touched[at / 64] |= 1 << (at % 64);
    }
}
