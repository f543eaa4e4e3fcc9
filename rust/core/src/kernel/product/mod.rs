//! G'X: a block of genotypes times quantised columns, in exact integers.

use super::calls::Calls;
use super::limbs::{Limbs, TILE_ROWS};
use super::planes::Planes;
use super::tree::Tree;
use super::{Simd, calls, differences, dosages, lists};
use crate::genotypes::{Block, Row};

/// Fewer variants have few neighbours, and may not repay laying the columns out by sample.
const LEAST_TO_LINK: usize = 32;

/// A sum for each row and column.
pub(super) struct Table {
    columns: usize,
    /// By tile of rows, and then by column.
    tiles: Vec<[i64; TILE_ROWS]>,
}

impl Table {
    pub fn zeros(rows: usize, limbs: &Limbs) -> Self {
        let columns = limbs.columns.len();
        Self { columns, tiles: vec![[0; TILE_ROWS]; rows.div_ceil(TILE_ROWS) * columns] }
    }

    #[inline(always)]
    pub fn tile_mut(&mut self, tile: usize, column: usize) -> &mut [i64; TILE_ROWS] {
        &mut self.tiles[tile * self.columns + column]
    }

    /// Adds each term to its column of one row.
    pub fn add(&mut self, row: usize, terms: impl Iterator<Item = (usize, i64)>) {
        for (column, term) in terms {
            self.tile_mut(row / TILE_ROWS, column)[row % TILE_ROWS] += term;
        }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> impl Iterator<Item = i64> {
        let tiles = &self.tiles[row / TILE_ROWS * self.columns..][..self.columns];
        tiles.iter().map(move |tile| tile[row % TILE_ROWS])
    }

    #[inline(always)]
    fn at(&self, row: usize, column: usize) -> i64 {
        self.tiles[row / TILE_ROWS * self.columns + column][row % TILE_ROWS]
    }
}

/// The sums of genotype times integer for every variant of a block and every column.
pub struct Products {
    planes: Planes,
    table: Table,
}

impl Products {
    /// Multiplies `block` by `limbs`. A missing genotype counts as its variant's entry in `fills`.
    pub fn new(simd: Simd, block: &Block, fills: &[u32], limbs: &Limbs) -> Self {
        Self::coded(simd, block, fills, 2, limbs)
    }

    /// Each column's sum over the heterozygotes of a block of calls.
    pub fn heterozygotes(simd: Simd, calls: &Block, limbs: &Limbs) -> Self {
        Self::coded(simd, calls, &vec![0; calls.len()], 0, limbs)
    }

    /// A call of two ALT alleles counts as `homozygote`.
    fn coded(simd: Simd, block: &Block, fills: &[u32], homozygote: u8, limbs: &Limbs) -> Self {
        assert_eq!(block.samples(), limbs.samples);
        if block.is_listed() {
            let planes = Planes::of(block, lists::WEIGHT_BITS);
            return Self { planes, table: lists::product(block, fills, homozygote, planes, limbs) };
        }
        if block.has_dosages() {
            let planes = Planes::of(block, dosages::PLANE_BITS);
            return Self { planes, table: dosages::product(block, fills, planes, limbs) };
        }
        let rows = calls_of(block, fills);
        let table = match differences::break_even(simd, limbs) {
            Some(most) if homozygote == 2 && rows.len() >= LEAST_TO_LINK => {
                differences::product(simd, &Tree::new(&rows, limbs.samples, most), limbs)
            }
            _ => calls::product(simd, &rows, homozygote, limbs),
        };
        Self { planes: Planes::OF_CALLS, table }
    }

    /// [`Products::get`] for the columns from `first`.
    #[inline]
    pub fn write(&self, variant: usize, first: usize, without: Option<&Self>, out: &mut [f64]) {
        if self.planes.count == 1 && without.is_none() {
            let sums = self.table.row(variant).skip(first);
            out.iter_mut().zip(sums).for_each(|(out, sum)| *out = sum as f64);
        } else {
            (first..).zip(out).for_each(|(column, out)| *out = self.get(variant, column, without));
        }
    }

    /// One variant's sum for one column, less the same entry of `without`, in the row's own units.
    #[inline(always)]
    pub fn get(&self, variant: usize, column: usize, without: Option<&Self>) -> f64 {
        let at = |of: &Self, plane| of.table.at(variant * of.planes.count + plane, column);
        let sum = |plane| at(self, plane) - without.map_or(0, |part| at(part, plane));
        if self.planes.count == 1 {
            return sum(0) as f64;
        }
        // Rounded only once, the total does not depend on how its block was split into planes.
        let join = |higher: i128, plane| (higher << self.planes.bits) + i128::from(sum(plane));
        (0..self.planes.count).rfold(0, join) as f64
    }
}

fn calls_of<'a>(block: &'a Block, fills: &[u32]) -> Vec<Calls<'a>> {
    let calls = |(row, fill): (Row<'a>, &u32)| match row {
        Row::Calls { words, .. } => Calls { words, fill: *fill as u8 },
        _ => unreachable!("the block holds calls"),
    };
    block.rows().zip(fills).map(calls).collect()
}

#[cfg(test)]
mod tests;
