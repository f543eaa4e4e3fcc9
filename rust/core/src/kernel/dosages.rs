//! G'X for dense dosages, in 16 bits.

// The loops index several fixed-size arrays at once, and must unroll into registers.
#![allow(clippy::needless_range_loop)]

use super::limbs::{Limbs, TILE_ROWS};
use super::multiversion;
use super::planes::Planes;
use super::product::Table;
use super::shorts::{RUN_VECTORS, Vector, WIDTH};
use super::vectors::{add_dot, prefetch_far};
use crate::genotypes::{Block, Row};

/// The most bits in a plane, which are those of an 8-bit BGEN file's dosages.
///
/// With the most samples, a sum fits in 64 bits only if its column's mean is under 2^30. Columns
/// of four limbs are centred, or mostly far below their largest value.
pub(super) const PLANE_BITS: u32 = 9;
const RUN: usize = RUN_VECTORS * WIDTH;
// A 32-bit lane takes an eighth of a run's products.
const _: () = assert!((RUN / 8) << (15 + PLANE_BITS) <= 1 << 31);

/// One run of the samples, for a few rows of the product.
type Tile = [[Vector; TILE_ROWS]; RUN_VECTORS];

pub(super) fn product(block: &Block, fills: &[u32], planes: Planes, limbs: &Limbs) -> Table {
    let rows = block.len() * planes.count;
    let pairs = limbs.shorts.count().div_ceil(2);
    let mut table = Table::zeros(rows, limbs);
    if rows == 0 || pairs == 0 {
        return table;
    }
    let mut totals = vec![[[0; 2]; TILE_ROWS]; rows.div_ceil(TILE_ROWS) * pairs];
    let mut tile = [[Vector::ZERO; TILE_ROWS]; RUN_VECTORS];
    let runs: Vec<_> = limbs.by_run().chunks(pairs * RUN_VECTORS).collect();
    for (run, shorts) in runs.iter().enumerate() {
        let next = runs.get(run + 1).copied().unwrap_or_default();
        let mut shares = next.chunks(shorts.len().div_ceil(rows.div_ceil(TILE_ROWS)));
        for (first, totals) in (0..rows).step_by(TILE_ROWS).zip(totals.chunks_mut(pairs)) {
            for (slot, row) in (first..rows.min(first + TILE_ROWS)).enumerate() {
                let variant = row / planes.count;
                let Row::Dosages { values, .. } = block.row(variant) else {
                    unreachable!("all are dosages")
                };
                let values = &values[run * RUN..];
                take_plane(values, planes, row % planes.count, fills[variant], &mut tile, slot);
            }
            add_tile(&tile, shorts, shares.next().unwrap_or_default(), totals);
        }
    }
    for row in 0..rows {
        let of_tile = &totals[row / TILE_ROWS * pairs..][..pairs];
        let sums: Vec<i64> = of_tile.iter().flat_map(|pair| pair[row % TILE_ROWS]).collect();
        table.add(row, limbs.shorts.by_column(&sums));
    }
    table
}

multiversion! {
    /// Past the last sample the tile keeps old digits, which meet only zeros.
    fn take_plane(values: &[u32], planes: Planes, plane: usize, fill: u32, tile: &mut Tile, slot: usize) {
        let (whole, tail) = values.as_chunks::<WIDTH>();
        for (at, (vectors, values)) in tile.iter_mut().zip(whole).enumerate() {
            prefetch_far(whole.get(at + RUN_VECTORS).map_or(&[][..], |later| later));
            for (digit, value) in vectors[slot].0.iter_mut().zip(values) {
                *digit = planes.digit(plane, *value, fill);
            }
        }
        if let Some(vectors) = tile.get_mut(whole.len()) {
            for (digit, value) in vectors[slot].0.iter_mut().zip(tail) {
                *digit = planes.digit(plane, *value, fill);
            }
        }
    }
}

multiversion! {
    /// The tile times each pair of shorts. Meanwhile `next` comes into cache.
    fn add_tile(tile: &Tile, shorts: &[[Vector; 2]], next: &[[Vector; 2]], totals: &mut [[[i64; 2]; TILE_ROWS]]) {
        let mut shares = next.chunks(next.len().div_ceil(totals.len()).max(1));
        for (pair, totals) in shorts.as_chunks::<RUN_VECTORS>().0.iter().zip(totals) {
            prefetch_far(shares.next().unwrap_or_default().as_flattened());
            let mut lanes = [[[0; WIDTH / 2]; 2]; TILE_ROWS];
            for (rows, pair) in tile.iter().zip(pair) {
                for row in 0..TILE_ROWS {
                    for short in 0..2 {
                        add_dot::<BITS>(&mut lanes[row][short], &rows[row].0, &pair[short].0);
                    }
                }
            }
            for row in 0..TILE_ROWS {
                for short in 0..2 {
                    totals[row][short] += lanes[row][short].iter().map(|lane| i64::from(*lane)).sum::<i64>();
                }
            }
        }
    }
}
