//! Sums of some samples' rows: the same integers as the dense product, from those rows alone.

use bytemuck::cast;

use super::shorts::{Vector, WIDTH};
use super::vectors::add_pairs;

/// A sum for each short of a row.
pub(super) type Totals = [i64; WIDTH];

/// Beside a zero, a weight picks one short from each pair of a row. It is held on either side.
pub(super) struct Weight([u32; 2]);

impl Weight {
    #[inline(always)]
    pub const fn new(weight: i16) -> Self {
        let first = weight.cast_unsigned() as u32;
        Self([first, first << 16])
    }
}

/// Sums in 32 bits, of the even shorts and of the odd ones.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Partial([[i32; WIDTH / 2]; 2]);

impl Partial {
    /// The most that the sizes of its weights may add up to.
    pub const MOST_WEIGHT: usize = 1 << 15;

    #[inline(always)]
    pub fn add<const BITS: usize>(&mut self, row: &Vector, weight: &Weight) {
        add_pairs::<BITS>(&mut self.0[0], &row.0, &cast([weight.0[0]; WIDTH / 2]));
        add_pairs::<BITS>(&mut self.0[1], &row.0, &cast([weight.0[1]; WIDTH / 2]));
    }

    /// Adds the sums to `totals`, and starts again from zero.
    #[inline(always)]
    pub fn move_to(&mut self, totals: &mut Totals) {
        let [even, odd] = std::mem::take(self).0;
        for (at, [first, second]) in totals.as_chunks_mut().0.iter_mut().enumerate() {
            *first += i64::from(even[at]);
            *second += i64::from(odd[at]);
        }
    }
}
