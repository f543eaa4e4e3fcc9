//! G'X for a list of samples: the same integers as the dense product, from their rows alone.

use bytemuck::cast;

use super::multiversion;
use super::shorts::{Vector, WIDTH};
use super::vectors::add_pairs;

/// The most bits in the size of a weight.
pub(super) const WEIGHT_BITS: u32 = 7;
/// So many terms fit in 32 bits.
const TERMS: usize = 1 << (31 - 15 - WEIGHT_BITS);

#[derive(Clone, Copy, Default)]
pub(super) struct Term {
    sample: u32,
    /// The weight as a short beside a zero, which picks one short from each pair of a row.
    picker: u32,
}

impl Term {
    #[inline(always)]
    pub fn new(sample: u32, weight: i16) -> Self {
        Self { sample, picker: u32::from(weight.cast_unsigned()) }
    }
}

multiversion! {
    /// Adds each term's row, times its weight, to `totals`.
    pub(super) fn add_rows(rows: &[Vector], terms: &[Term], totals: &mut [i64; WIDTH]) {
        for terms in terms.chunks(TERMS) {
            let mut even = [0; WIDTH / 2];
            let mut odd = [0; WIDTH / 2];
            for term in terms {
                let row = &rows[term.sample as usize].0;
                add_pairs::<BITS>(&mut even, row, &cast([term.picker; WIDTH / 2]));
                add_pairs::<BITS>(&mut odd, row, &cast([term.picker << 16; WIDTH / 2]));
            }
            for (at, [first, second]) in totals.as_chunks_mut().0.iter_mut().enumerate() {
                *first += i64::from(even[at]);
                *second += i64::from(odd[at]);
            }
        }
    }
}
