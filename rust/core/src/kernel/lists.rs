//! G'X for lists: the common genotype times everyone, and the carriers' differences from it.

use super::gather::{Term, add_rows};
use super::limbs::Limbs;
use super::planes::Planes;
use super::product::Table;
use super::shorts::WIDTH;
use super::vectors::prefetch_far;
use crate::genotypes::{Block, Row};

/// Carriers lie far apart, so this many rows are fetched before any is added.
const AHEAD: usize = 256;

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
    let mut terms = [Term::default(); AHEAD];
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
                for ((term, sample), value) in terms.iter_mut().zip(samples).zip(values) {
                    prefetch_far(&rows[*sample as usize..][..1]);
                    *term = Term::new(*sample, digit(*value) - common);
                }
                add_rows(rows, &terms[..samples.len()], totals);
            }
        }
        table.add(row, limbs.shorts.by_column(totals.as_flattened()));
    }
    table
}
