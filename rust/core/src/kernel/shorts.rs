//! The same columns as shorts, which are signed 16-bit digits. Gathers and dosages use these.

use std::ops::Range;
use std::sync::OnceLock;

use super::limbs::{Limbs, STEP};
use super::multiversion;

/// The shorts in one vector.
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
pub(super) struct Shorts {
    /// For each short, its column and the bit of the column's integer at which it starts.
    places: Vec<(usize, u32)>,
    by_sample: Vec<OnceLock<Vec<Vector>>>,
    by_run: OnceLock<Vec<[Vector; 2]>>,
}

impl Shorts {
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

    /// How many vectors hold one sample's shorts.
    pub fn groups(&self) -> usize {
        self.by_sample.len()
    }

    /// From a sum for each short to what that adds to its column.
    pub fn by_column<'a>(
        &self,
        sums: impl IntoIterator<Item = &'a i64>,
    ) -> impl Iterator<Item = (usize, i64)> {
        self.places.iter().zip(sums).map(|((column, bit), sum)| (*column, sum << bit))
    }
}

impl Limbs {
    /// One group of shorts, with a vector for each sample. Zeros pad the last step.
    pub(super) fn by_sample(&self, group: usize) -> &[Vector] {
        self.shorts.by_sample[group].get_or_init(|| lay_by_sample(self, group))
    }

    /// Vectors of samples for two shorts at a time: by run, by pair of shorts, and along the run.
    pub(super) fn by_run(&self) -> &[[Vector; 2]] {
        self.shorts.by_run.get_or_init(|| lay_by_run(self))
    }

    /// One short of each sample of a step.
    #[inline(always)]
    fn short(&self, short: usize, step: usize) -> [i16; STEP] {
        let (column, bit) = self.shorts.places[short];
        // A negative low short borrows from the high one.
        let borrowed = if bit == 0 { 0 } else { 1 << 15 };
        let mut shorts = [0; STEP];
        for (short, integer) in shorts.iter_mut().zip(&self.integers(column, step)) {
            *short = ((integer + borrowed) >> bit) as i16;
        }
        shorts
    }
}

multiversion! {
    fn lay_by_sample(limbs: &Limbs, group: usize) -> Vec<Vector> {
        let shorts = group * WIDTH..limbs.shorts.count().min((group + 1) * WIDTH);
        let mut samples = Vec::with_capacity(limbs.steps() * STEP);
        let mut vectors = [Vector::ZERO; STEP];
        for step in 0..limbs.steps() {
            for (lane, short) in (0..WIDTH).zip(shorts.clone()) {
                for (vector, value) in vectors.iter_mut().zip(&limbs.short(short, step)) {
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
        let pairs = limbs.shorts.count().div_ceil(2);
        let runs = (limbs.steps() * STEP).div_ceil(RUN_VECTORS * WIDTH);
        let mut all = vec![[Vector::ZERO; 2]; runs * pairs * RUN_VECTORS];
        for step in 0..limbs.steps() {
            for short in 0..limbs.shorts.count() {
                let values = limbs.short(short, step);
                for (at, values) in (step * STEP / WIDTH..).zip(values.as_chunks().0) {
                    let run = at / RUN_VECTORS * pairs + short / 2;
                    all[run * RUN_VECTORS + at % RUN_VECTORS][short % 2].0 = *values;
                }
            }
        }
        all
    }
}
