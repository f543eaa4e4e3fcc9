//! Columns with a value for each sample, and their two products with a chunk's genotypes.

use std::array::from_fn;

use rayon::prelude::*;

use super::columns::{Table, flatten, pick};
use super::stream::Tiles;
use crate::kernel::lanes::{LANES, Lanes};
use crate::kernel::tiles::{Quantised, Rows, SIDE, add_over_samples, subtract_over_variants};

/// Tiles whose scores one task adds up. It is fixed, so that threads do not change the rounding.
const RUN: usize = 4;

pub(super) struct Residuals {
    samples: usize,
    columns: usize,
    /// By tile and then by group.
    rows: Vec<Rows>,
}

impl Residuals {
    pub fn new(samples: usize, table: Table) -> Self {
        let width = table.groups();
        let rows = |at: usize| from_fn(|row| table.lanes(at / width * SIDE + row, at % width));
        let rows = (0..samples.div_ceil(SIDE) * width).map(rows).collect();
        Self { samples, columns: table.columns, rows }
    }

    fn width(&self) -> usize {
        self.columns.div_ceil(LANES)
    }

    /// Samples by columns.
    pub fn values(&self) -> Vec<f32> {
        let lanes =
            |at: usize, group: usize| self.rows[at / SIDE * self.width() + group][at % SIDE];
        flatten(self.samples, self.columns, lanes)
    }

    pub fn keep(&mut self, columns: &[usize]) {
        let regroup = |tile| {
            let tile: &[Rows] = tile;
            columns.chunks(LANES).map(|kept| from_fn(|row| pick(kept, |group| &tile[group][row])))
        };
        self.rows = self.rows.chunks_exact(self.width()).flat_map(regroup).collect();
        self.columns = columns.len();
    }

    /// For each run of samples and then each group, its part of G'r and of r's total.
    pub fn scores(&self, tiles: &Tiles) -> Vec<(Vec<Rows>, Vec<Lanes>)> {
        let width = self.width();
        let score_run = |(tiles, rows): (&[Box<_>], &[Rows])| {
            let mut sums = vec![[Lanes::default(); SIDE]; width];
            let mut totals = vec![Lanes::default(); width];
            for (tile, rows) in tiles.iter().zip(rows.chunks_exact(width)) {
                add_over_samples(tile, rows, &mut sums, &mut totals);
            }
            (sums, totals)
        };
        tiles.par_chunks(RUN).zip(self.rows.par_chunks(RUN * width)).map(score_run).collect()
    }

    /// Each group's step is a move for each allele, and what that adds to the mean.
    pub fn subtract(&mut self, tiles: &Tiles, steps: &[(Quantised, Lanes)]) {
        let by_tile = tiles.par_iter().zip(self.rows.par_chunks_mut(steps.len()));
        by_tile.for_each(|(tile, rows)| subtract_over_variants(tile, steps, rows));
        // The last tile's spare rows are nobody's.
        for rows in self.rows.iter_mut().rev().take(steps.len()) {
            rows[(self.samples - 1) % SIDE + 1..].fill(Lanes::default());
        }
    }
}
