//! G'X for calls in LD: a similar variant's sums, and the rows of the samples in which they differ.

use super::calls::{self, Calls};
use super::changes::{Changes, STRETCH, find};
use super::gather::{Partial, Totals, Weight};
use super::limbs::Limbs;
use super::product::Table;
use super::shorts::{Vector, WIDTH};
use super::tree::{Origin, SKETCH_WORDS, Tree};
use super::vectors::{prefetch_far, touch};
use super::{Level, Simd, multiversion};

/// Stretches that are listed before any is summed. Longer runs of a row come faster from memory.
const BAND: usize = 8;
const _: () = assert!(BAND * STRETCH * 64 <= Partial::MOST_WEIGHT);

/// The mean difference between two variants' calls under which this beats the dense product.
///
/// `None` if the dense product is too cheap to look for anything better.
pub(super) fn break_even(simd: Simd, limbs: &Limbs) -> Option<f64> {
    // Rough costs, in cycles.
    const TO_LINK: f64 = 4000.0;
    const TO_COMPARE: f64 = 0.1;
    const TO_LIST: f64 = 6.0;
    const TO_GATHER: f64 = 5.0;
    let limbs_a_cycle = match simd.0 {
        Level::Portable => 16.0,
        Level::Avx2 => 50.0,
        Level::Avx512 => 100.0,
    };
    let saved = limbs.count() as f64 / limbs_a_cycle - TO_COMPARE;
    let is_worth =
        limbs.samples >= 32 * SKETCH_WORDS && saved * limbs.samples as f64 > 2.0 * TO_LINK;
    is_worth.then(|| saved / (TO_LIST + TO_GATHER * limbs.shorts.groups() as f64))
}

pub(super) fn product(simd: Simd, tree: &Tree, limbs: &Limbs) -> Table {
    let (roots, linked): (Vec<_>, Vec<_>) =
        tree.links.iter().partition(|(_, origin)| matches!(origin, Origin::Dense));
    let dense: Vec<Calls> = roots.iter().map(|(row, _)| tree.rows[*row].calls).collect();
    let dense = calls::product(simd, &dense, 2, limbs);
    let mut table = Table::zeros(tree.rows.len(), limbs);
    for (at, (row, _)) in roots.iter().enumerate() {
        table.add(*row, dense.row(at).enumerate());
    }
    if linked.is_empty() {
        return table;
    }
    // From the sums of ALT alleles to those of minor alleles, or back.
    let turn = |row: usize, sums: &mut [i64]| {
        if tree.rows[row].is_flipped {
            sums.iter_mut().zip(limbs.totals()).for_each(|(sum, total)| *sum = 2 * total - *sum);
        }
    };
    let differences = sum_differences(tree, &linked, limbs);
    let mut sums = vec![0; limbs.columns.len()];
    for (link, (row, origin)) in linked.iter().enumerate() {
        sums.fill(0);
        if let Origin::Row(origin) = *origin {
            sums.iter_mut().zip(table.row(origin)).for_each(|(sum, known)| *sum = known);
            turn(origin, &mut sums);
        }
        let shorts = differences.iter().flat_map(|group| &group[link]);
        limbs.shorts.by_column(shorts).for_each(|(column, sum)| sums[column] += sum);
        turn(*row, &mut sums);
        table.add(*row, sums.iter().copied().enumerate());
    }
    table
}

/// By group of shorts and by link: the row's minor alleles less its origin's, times the shorts.
fn sum_differences(tree: &Tree, links: &[(usize, Origin)], limbs: &Limbs) -> Vec<Vec<Totals>> {
    let mut totals = vec![vec![[0; WIDTH]; links.len()]; limbs.shorts.groups()];
    let mut partials = vec![Partial::default(); links.len()];
    let mut found = Vec::new();
    let words = 2 * limbs.steps();
    for first in (0..words).step_by(BAND * STRETCH) {
        let band = first..words.min(first + BAND * STRETCH);
        find(&tree.rows, links, band.clone(), &mut found);
        for (group, totals) in totals.iter_mut().enumerate() {
            let rows = &limbs.by_sample(group)[32 * band.start..32 * band.end];
            add_changes(rows, &found, &mut partials);
            for (partial, totals) in partials.iter_mut().zip(totals) {
                partial.move_to(totals);
            }
        }
    }
    totals
}

multiversion! {
    /// Adds the rows of each link's gains to its sums, and subtracts those of its losses.
    fn add_changes(rows: &[Vector], found: &[Changes], partials: &mut [Partial]) {
        static SIGNS: [Weight; 2] = [Weight::new(-1), Weight::new(1)];
        let stretches = rows.chunks(32 * STRETCH);
        let mut later = stretches.clone().skip(1);
        for (rows, changes) in stretches.zip(found) {
            // Rows are wanted in no order, so each link asks for a share of the next ones. The CPU
            // drops some of those requests, and what it missed comes fastest in order.
            touch(rows);
            let next = later.next().unwrap_or_default();
            let mut shares = next.chunks((32 * STRETCH).div_ceil(partials.len()));
            for (changes, partial) in changes.by_link().zip(&mut *partials) {
                prefetch_far(shares.next().unwrap_or_default());
                let mut sums = *partial;
                for change in changes {
                    sums.add::<BITS>(&rows[change.sample()], &SIGNS[usize::from(change.is_gain())]);
                }
                *partial = sums;
            }
        }
    }
}
