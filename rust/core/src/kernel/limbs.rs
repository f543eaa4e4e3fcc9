//! Float columns as signed 8-bit limbs, laid out for the integer product.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::multiversion;
use super::shorts::Shorts;

/// Samples in one vector step.
pub(super) const STEP: usize = 64;
/// Steps in a chunk: a tile's limbs for one chunk stay in the first-level cache.
pub(super) const CHUNK_STEPS: usize = 48;
const CHUNK: usize = STEP * CHUNK_STEPS;
pub(super) const TILE_LIMBS: usize = 6;
pub(super) const TILE_ROWS: usize = 4;

/// One byte for each sample of a step.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Line(pub [u8; STEP]);

/// Quantised columns: each value is an integer of a few base-256 digits from -128 to 127.
pub struct Limbs {
    pub(super) samples: usize,
    /// Which limbs make up each column, least significant first.
    pub(super) columns: Vec<Range<usize>>,
    /// One entry a chunk, ordered by tile and then by step.
    chunks: Vec<Vec<[Line; TILE_LIMBS]>>,
    pub(super) shorts: Shorts,
    totals: OnceLock<Vec<i64>>,
}

impl Limbs {
    /// Splits `row(sample, integers)` into limbs, `depths[column]` of them for each column.
    ///
    /// No integer may be larger than 127 times its column's highest limb.
    pub fn new(samples: usize, depths: &[usize], row: impl Fn(usize, &mut [i32]) + Sync) -> Self {
        let mut count = 0;
        let columns: Vec<_> = depths
            .iter()
            .map(|depth| {
                count += depth;
                count - depth..count
            })
            .collect();
        let chunk = |index: usize| {
            let size = CHUNK.min(samples - index * CHUNK);
            let steps = size.div_ceil(STEP);
            let mut lines = vec![[Line([0; STEP]); TILE_LIMBS]; steps * count.div_ceil(TILE_LIMBS)];
            let mut integers = vec![0; columns.len()];
            let mut by_column = vec![[0; STEP]; columns.len()];
            for step in 0..steps {
                by_column.fill([0; STEP]);
                for lane in 0..STEP.min(size - step * STEP) {
                    row(index * CHUNK + step * STEP + lane, &mut integers);
                    by_column.iter_mut().zip(&integers).for_each(|(to, from)| to[lane] = *from);
                }
                for (rest, limbs) in by_column.iter_mut().zip(&columns) {
                    for limb in limbs.clone() {
                        let line = &mut lines[limb / TILE_LIMBS * steps + step][limb % TILE_LIMBS];
                        for (digit, rest) in line.0.iter_mut().zip(rest.iter_mut()) {
                            *digit = *rest as u8;
                            *rest = (*rest - i32::from(*digit as i8)) >> 8;
                        }
                    }
                }
            }
            lines
        };
        let chunks: Vec<_> = (0..samples.div_ceil(CHUNK)).into_par_iter().map(chunk).collect();
        Self { samples, shorts: Shorts::new(&columns), columns, chunks, totals: OnceLock::new() }
    }

    /// One tile of limbs, for steps that lie in one chunk.
    #[inline]
    pub(super) fn tile(&self, tile: usize, steps: Range<usize>) -> &[[Line; TILE_LIMBS]] {
        let chunk = steps.start / CHUNK_STEPS;
        let length = CHUNK.min(self.samples - chunk * CHUNK).div_ceil(STEP);
        &self.chunks[chunk][tile * length..][..length][steps.start % CHUNK_STEPS..][..steps.len()]
    }

    /// One column's integers for the samples of a step.
    #[inline(always)]
    pub(super) fn integers(&self, column: usize, step: usize) -> [i32; STEP] {
        let mut integers = [0; STEP];
        for limb in self.columns[column].clone().rev() {
            let line = &self.tile(limb / TILE_LIMBS, step..step + 1)[0][limb % TILE_LIMBS];
            for (integer, digit) in integers.iter_mut().zip(&line.0) {
                *integer = *integer * 256 + i32::from(*digit as i8);
            }
        }
        integers
    }

    /// Each column's sum over all samples.
    pub fn totals(&self) -> &[i64] {
        self.totals.get_or_init(|| sum_columns(self))
    }

    /// The value of one integer unit when `depth` limbs must hold values up to `largest`.
    pub fn unit(largest: f64, depth: usize) -> f64 {
        largest.max(f64::MIN_POSITIVE * 1e10) / (126.0 * 256f64.powi(depth as i32 - 1))
    }

    /// Rounds `value`, already in units, up or down at random in proportion to its fraction.
    ///
    /// Plain rounding gives equal values equal errors, which add up instead of cancelling for a
    /// column such as sex. The draw is a hash of `key`, so it is the same in every run.
    #[inline(always)]
    pub fn round(value: f64, key: u32) -> i32 {
        let mut hash = key.wrapping_mul(0x9E37_79B1);
        hash = (hash ^ (hash >> 15)).wrapping_mul(0x85EB_CA6B);
        hash = (hash ^ (hash >> 13)).wrapping_mul(0xC2B2_AE35);
        // Adding 1.5 x 2^52 leaves the nearest integer in the low bits.
        let dithered = value + f64::from(hash as i32) / 4_294_967_298.0;
        (dithered + 6_755_399_441_055_744.0).to_bits() as i32
    }

    pub(super) fn steps(&self) -> usize {
        self.samples.div_ceil(STEP)
    }

    pub(super) fn count(&self) -> usize {
        self.columns.last().map_or(0, |limbs| limbs.end)
    }
}

multiversion! {
    /// [`Limbs::round`] of each value times its scale, with the keys that follow `key`.
    pub fn round_row(values: &[f64], scales: &[f64], key: u32, integers: &mut [i32]) {
        for (column, ((integer, value), scale)) in integers.iter_mut().zip(values).zip(scales).enumerate() {
            *integer = Limbs::round(value * scale, key.wrapping_add(column as u32 + 1));
        }
    }
}

multiversion! {
    fn sum_columns(limbs: &Limbs) -> Vec<i64> {
        let mut totals = vec![0; limbs.columns.len()];
        for step in 0..limbs.steps() {
            for (column, total) in totals.iter_mut().enumerate() {
                for integer in &limbs.integers(column, step) {
                    *total += i64::from(*integer);
                }
            }
        }
        totals
    }
}
