//! G'X for lists: the common genotype times everyone, and the carriers' differences from it.

use super::gather::{Partial, Totals, Weight};
use super::limbs::Limbs;
use super::multiversion;
use super::planes::Planes;
use super::product::Table;
use super::shorts::{Vector, WIDTH};
use super::vectors::prefetch_far;
use crate::genotypes::{Block, Row};

/// Carriers lie far apart, so this many rows are fetched before any is added.
const AHEAD: usize = 256;
/// The most bits in the size of a carrier's weight.
pub(super) const WEIGHT_BITS: u32 = (Partial::MOST_WEIGHT / AHEAD).ilog2();

/// Two ALT alleles count as `homozygote`.
pub(super) fn product(
    block: &Block,
    fills: &[u32],
    homozygote: u8,
    planes: Planes,
    limbs: &Limbs,
) -> Table {
    let mut table = Table::zeros(block.len() * planes.count, limbs);
    let mut totals = vec![[0; WIDTH]; limbs.shorts.groups()];
    let mut weights = [0; AHEAD];
    for row in 0..block.len() * planes.count {
        let variant = row / planes.count;
        let Row::List(list) = block.row(variant) else { unreachable!("all are lists") };
        let digit = |value: u32| {
            let coded = if value == 2 * list.unit { homozygote as u32 * list.unit } else { value };
            planes.digit(row % planes.count, coded, fills[variant])
        };
        let common = digit(list.common);
        if common != 0 {
            let everyone = limbs.totals().iter().map(|total| i64::from(common) * total);
            table.add(row, everyone.enumerate());
        }
        for (group, totals) in totals.iter_mut().enumerate() {
            let rows = limbs.by_sample(group);
            totals.fill(0);
            for (samples, values) in list.samples.chunks(AHEAD).zip(list.values.chunks(AHEAD)) {
                for ((weight, sample), value) in weights.iter_mut().zip(samples).zip(values) {
                    prefetch_far(&rows[*sample as usize..][..1]);
                    *weight = digit(*value) - common;
                }
                add_rows(rows, samples, &weights, totals);
            }
        }
        table.add(row, limbs.shorts.by_column(totals.as_flattened()));
    }
    table
}

multiversion! {
    fn add_rows(rows: &[Vector], samples: &[u32], weights: &[i16; AHEAD], totals: &mut Totals) {
        let mut sums = Partial::default();
        for (sample, weight) in samples.iter().zip(weights) {
            sums.add::<BITS>(&rows[*sample as usize], &Weight::new(*weight));
        }
        sums.move_to(totals);
    }
}
