use proptest::prelude::*;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Clumping, clump};
use crate::Progress;
use crate::genotypes::Subset;
use crate::testing::{InMemory, seeded};

const SAMPLES: usize = 150;
const VARIANTS: usize = 200;
/// The first samples have one copy of the chromosome, if any have.
const HAPLOID: usize = 40;
/// The last samples take no part.
const UNUSED: usize = 10;

/// The haplotype r2 by EM over the samples with both calls. NaN if either is monomorphic.
fn r2(first: &[f64], second: &[f64], haploid: usize) -> f64 {
    // Haplotypes by twice the first allele plus the second, and the double heterozygotes.
    let mut known = [0.0; 4];
    let mut unphased = 0.0;
    for sample in (0..SAMPLES - UNUSED).filter(|at| !(first[*at] + second[*at]).is_nan()) {
        match (first[sample] as usize, second[sample] as usize) {
            (1, _) | (_, 1) if sample < haploid => {}
            (a, b) if sample < haploid => known[a + b / 2] += 1.0,
            (1, 1) => unphased += 1.0,
            (a, b) => {
                known[a / 2 * 2 + b / 2] += 1.0;
                known[a.div_ceil(2) * 2 + b.div_ceil(2)] += 1.0;
            }
        }
    }
    let counts = |share: f64| -> [f64; 4] {
        std::array::from_fn(|at| {
            known[at] + unphased * [share, 1.0 - share, 1.0 - share, share][at]
        })
    };
    let step = |share: f64, _| {
        let [neither, right, left, both] = counts(share);
        neither * both / (neither * both + left * right)
    };
    let log_likelihood = |n: &[f64; 4]| {
        let seen = known.iter().zip(n).filter(|pair| *pair.0 > 0.0);
        seen.map(|(count, n)| count * n.ln()).sum::<f64>()
            + unphased * (n[0] * n[3] + n[1] * n[2]).ln()
    };
    // The likelihood may have two peaks.
    let [low, high] = [0.01, 0.99].map(|start| counts((0..300).fold(start, step)));
    let [a, b, c, d] = if log_likelihood(&low) > log_likelihood(&high) { low } else { high };
    (a * d - b * c).powi(2) / ((a + b) * (c + d) * (a + c) * (b + d))
}

/// Each index variant in turn claims its unclaimed neighbours.
fn greedy(rows: &[Vec<f64>], task: &Clumping) -> Vec<Option<u32>> {
    let calls = |at: usize| &rows[task.variants[at] as usize];
    let mut owners = vec![None; VARIANTS];
    for rank in 0..task.candidates {
        let index = task.ranks.iter().position(|other| *other == rank).unwrap();
        if owners[index].is_some() {
            continue;
        }
        owners[index] = Some(index as u32);
        for (at, owner) in owners.iter_mut().enumerate() {
            if owner.is_none()
                && (task.positions[at] - task.positions[index]).abs() < task.window
                && r2(calls(index), calls(at), task.haploid.len()) > task.r2
            {
                *owner = Some(index as u32);
            }
        }
    }
    owners
}

/// Each variant redraws some alleles of the last, and may swap REF and ALT.
fn linked_calls(rng: &mut impl RngExt, haploid: usize, missing: f64) -> Vec<Vec<f64>> {
    let mut alleles: [[bool; 2]; SAMPLES] = std::array::from_fn(|_| rng.random());
    let variant = |_| {
        let redrawn = rng.random_range(0.0..0.3);
        let frequency = rng.random_range(0.0..0.5);
        let swapped: bool = rng.random();
        for allele in alleles.as_flattened_mut() {
            *allele = if rng.random_bool(redrawn) { rng.random_bool(frequency) } else { *allele };
        }
        let call = |(sample, pair): (usize, &[bool; 2])| {
            let [a, b] = pair.map(|allele| f64::from(allele != swapped));
            // A few haploid calls are wrongly heterozygous.
            let count = if sample < haploid && rng.random_bool(0.95) { 2.0 * a } else { a + b };
            if rng.random_bool(missing) { f64::NAN } else { count }
        };
        alleles.iter().enumerate().map(call).collect()
    };
    (0..VARIANTS).map(variant).collect()
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn clumps_match_the_greedy_rule(
        seed: u64, window in 1i64..20, r2 in 0.05..0.8, candidates in 0..=VARIANTS as u32,
        haploid in prop_oneof![Just(0), Just(HAPLOID)], missing in prop_oneof![Just(0.0), Just(0.1)],
    ) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut rows = linked_calls(&mut rng, haploid, missing);
        rows[VARIANTS / 2].fill(0.0);
        // Dense positions give ties, and pairs exactly a window apart.
        let mut positions: Vec<i64> = (0..VARIANTS).map(|_| rng.random_range(0..400)).collect();
        positions.sort_unstable();
        let mut ranks: Vec<u32> = (0..VARIANTS as u32).collect();
        ranks.shuffle(&mut rng);
        let task = Clumping {
            variants: &(0..VARIANTS as u32).rev().collect::<Vec<_>>(),
            positions: &positions,
            ranks: &ranks,
            candidates,
            window,
            r2,
            diploid: Subset::new((0..SAMPLES).map(|at| (haploid..SAMPLES - UNUSED).contains(&at))),
            haploid: Subset::new((0..SAMPLES).map(|at| at < haploid)),
        };
        let owners = clump(&InMemory(&rows), &task, &Progress::default()).unwrap();
        prop_assert_eq!(owners, greedy(&rows, &task));
    }
}
