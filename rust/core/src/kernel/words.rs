//! The same columns as signed 16-bit words, for the products whose genotypes are not small bytes.

use std::ops::Range;
use std::sync::OnceLock;

use super::limbs::{Limbs, STEP};
use super::multiversion;

/// The words in one vector.
pub(super) const WIDTH: usize = 32;
/// Vectors of samples in a run, which the product of dosages sums in 32 bits.
pub(super) const RUN_VECTORS: usize = 32;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Vector(pub [i16; WIDTH]);

impl Vector {
    pub const ZERO: Self = Self([0; WIDTH]);
}

/// Each layout is made when a product first needs it.
pub(super) struct Words {
    /// For each word, its column and the bit of the column's integer at which it starts.
    places: Vec<(usize, u32)>,
    by_sample: Vec<OnceLock<Vec<Vector>>>,
    by_run: OnceLock<Vec<[Vector; 2]>>,
}

impl Words {
    pub fn new(columns: &[Range<usize>]) -> Self {
        let of_column = |(column, limbs): (usize, &Range<usize>)| {
            (0..8 * limbs.len() as u32).step_by(16).map(move |bit| (column, bit))
        };
        let places: Vec<_> = columns.iter().enumerate().flat_map(of_column).collect();
        let by_sample = vec![OnceLock::new(); places.len().div_ceil(WIDTH)];
        Self { places, by_sample, by_run: OnceLock::new() }
    }

    pub fn count(&self) -> usize {
        self.places.len()
    }

    /// How many vectors hold one sample's words.
    pub fn groups(&self) -> usize {
        self.by_sample.len()
    }

    /// From a sum for each word to what that adds to its column.
    pub fn by_column(&self, sums: &[i64]) -> impl Iterator<Item = (usize, i64)> {
        self.places.iter().zip(sums).map(|((column, bit), sum)| (*column, sum << bit))
    }
}

impl Limbs {
    /// One group of words, with a vector for each sample. Zeros pad the last step.
    pub(super) fn by_sample(&self, group: usize) -> &[Vector] {
        self.words.by_sample[group].get_or_init(|| lay_by_sample(self, group))
    }

    /// Vectors of samples for two words at a time: by run, by pair of words, and along the run.
    pub(super) fn by_run(&self) -> &[[Vector; 2]] {
        self.words.by_run.get_or_init(|| lay_by_run(self))
    }

    /// One word of each sample of a step.
    #[inline(always)]
    fn word(&self, word: usize, step: usize) -> [i16; STEP] {
        let (column, bit) = self.words.places[word];
        // A negative low word borrows from the high one.
        let borrowed = if bit == 0 { 0 } else { 1 << 15 };
        let mut words = [0; STEP];
        for (word, integer) in words.iter_mut().zip(&self.integers(column, step)) {
            *word = ((integer + borrowed) >> bit) as i16;
        }
        words
    }
}

multiversion! {
    fn lay_by_sample(limbs: &Limbs, group: usize) -> Vec<Vector> {
        let words = group * WIDTH..limbs.words.count().min((group + 1) * WIDTH);
        let mut samples = Vec::with_capacity(limbs.steps() * STEP);
        let mut vectors = [Vector::ZERO; STEP];
        for step in 0..limbs.steps() {
            for (lane, word) in (0..WIDTH).zip(words.clone()) {
                for (vector, value) in vectors.iter_mut().zip(&limbs.word(word, step)) {
                    vector.0[lane] = *value;
                }
            }
            samples.extend_from_slice(&vectors);
        }
        samples
    }
}

multiversion! {
    fn lay_by_run(limbs: &Limbs) -> Vec<[Vector; 2]> {
        let pairs = limbs.words.count().div_ceil(2);
        let runs = (limbs.steps() * STEP).div_ceil(RUN_VECTORS * WIDTH);
        let mut all = vec![[Vector::ZERO; 2]; runs * pairs * RUN_VECTORS];
        for step in 0..limbs.steps() {
            for word in 0..limbs.words.count() {
                let values = limbs.word(word, step);
                for (at, values) in (step * STEP / WIDTH..).zip(values.as_chunks().0) {
                    let run = at / RUN_VECTORS * pairs + word / 2;
                    all[run * RUN_VECTORS + at % RUN_VECTORS][word % 2].0 = *values;
                }
            }
        }
        all
    }
}
