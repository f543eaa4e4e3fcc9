//! Between row-major tables and their columns in groups of sixteen.

use std::array::from_fn;

use crate::kernel::lanes::{LANES, Lanes};

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub values: &'a [f32],
    pub columns: usize,
}

impl Table<'_> {
    pub(super) fn groups(&self) -> usize {
        self.columns.div_ceil(LANES)
    }

    /// Zero past the last row or column.
    pub(super) fn lanes(&self, row: usize, group: usize) -> Lanes {
        let row = self.values.get(row * self.columns..(row + 1) * self.columns).unwrap_or_default();
        Lanes(from_fn(|lane| row.get(group * LANES + lane).copied().unwrap_or(0.0)))
    }
}

/// A table's values, from the `lanes` of each row and group.
pub(super) fn flatten(
    rows: usize,
    columns: usize,
    lanes: impl Fn(usize, usize) -> Lanes,
) -> Vec<f32> {
    let mut values = vec![0.0; rows * columns];
    for (at, row) in values.chunks_exact_mut(columns).enumerate() {
        for (group, part) in row.chunks_mut(LANES).enumerate() {
            part.copy_from_slice(&lanes(at, group).0[..part.len()]);
        }
    }
    values
}

/// Up to sixteen `columns` of one row, from the `lanes` of each of its groups.
pub(super) fn pick<'a>(columns: &[usize], lanes: impl Fn(usize) -> &'a Lanes) -> Lanes {
    Lanes(from_fn(|lane| columns.get(lane).map_or(0.0, |at| lanes(at / LANES).0[at % LANES])))
}
