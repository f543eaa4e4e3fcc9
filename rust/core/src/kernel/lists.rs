//! G'X for lists: the common genotype times everyone, and the carriers' differences from it.

use super::gather::{Term, add_rows};
use super::limbs::Limbs;
use super::planes::Planes;
use super::product::Table;
use super::words::WIDTH;
use crate::genotypes::{Block, Row};

/// Two ALT alleles count as `homozygote`.
pub(super) fn product(
    block: &Block,
    fills: &[u32],
    homozygote: u8,
    planes: Planes,
    limbs: &Limbs,
) -> Table {
    let mut table = Table::zeros(block.len() * planes.count, limbs);
    let mut totals = vec![[0; WIDTH]; limbs.words.groups()];
    let mut terms = Vec::new();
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
        let term = |(sample, value)| Term::new(sample, digit(value) - common);
        terms.clear();
        terms.extend(list.entries().map(term));
        for (group, totals) in totals.iter_mut().enumerate() {
            totals.fill(0);
            add_rows(limbs.by_sample(group), &terms, totals);
        }
        table.add(row, limbs.words.by_column(totals.as_flattened()));
    }
    table
}
