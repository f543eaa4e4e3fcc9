//! Dosages as a few narrow digits, whose products can be summed for long without overflow.

use crate::genotypes::{Block, MISSING};

/// A product has a row for each variant and plane, the least significant first.
#[derive(Clone, Copy)]
pub(super) struct Planes {
    pub count: usize,
    pub bits: u32,
}

impl Planes {
    pub const OF_CALLS: Self = Self { count: 1, bits: 2 };

    pub fn of(block: &Block, most_bits: u32) -> Self {
        let largest = block.rows().map(|row| 2 * row.unit()).max().unwrap_or(2);
        let count = largest.bit_width().div_ceil(most_bits);
        Self { count: count as usize, bits: largest.bit_width().div_ceil(count) }
    }

    /// The digit of `value` that a row of the product holds. A missing value counts as `fill`.
    #[inline(always)]
    pub fn digit(self, plane: usize, value: u32, fill: u32) -> i16 {
        let value = if value == MISSING { fill } else { value };
        (value >> (plane as u32 * self.bits) & ((1 << self.bits) - 1)) as i16
    }
}
