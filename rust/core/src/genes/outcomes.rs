//! Each set's tests, from its columns' results and their covariance.

use std::f64::consts::{LN_10, PI};

use libm::{atan2, exp10, log10, tan};
use rayon::prelude::*;

use super::columns::{Columns, Layout, Set};
use super::covariance::{MOST_MEMBERS, Null};
use super::optimal;
use crate::genotypes::Carriers;
use crate::kernel::dense::Matrix;
use crate::scan::tails::{self, normal};
use crate::{Progress, Result};

/// A P of 1 would cancel any other in Cauchy's combination.
const HIGHEST_P: f64 = 0.999;

/// Every test is given as -log10 P, or NaN if it could not be made.
#[derive(Clone, Copy)]
pub struct SetOutcome {
    pub carriers: u32,
    pub skat: f64,
    pub skat_o: f64,
    pub acat_v: f64,
    /// Of these and the burden test.
    pub combined: f64,
}

pub struct GeneOutcome {
    pub sets: Vec<SetOutcome>,
    /// Of its distinct sets.
    pub combined: f64,
}

/// For each column, its score over the score's standard deviation, or NaN if it is not a member.
pub fn score_z(columns: &Columns, null: &Null) -> Vec<f64> {
    let scores = |gene: &Layout| null.scores(columns.lists_from(gene), &gene.members);
    let all: Vec<_> = columns.genes.par_iter().map(scores).collect();
    let mut z = vec![f64::NAN; columns.source.lists.len()];
    for (gene, scores) in columns.genes.iter().zip(all) {
        for (at, variance) in scores.variances.iter().enumerate() {
            z[gene.first + at] = scores.values[at] / variance.sqrt();
        }
    }
    z
}

/// `scanned` has each column's -log10 P, with the sign of its effect. Where that is NaN, a member's
/// own score is used. `skewness` is that of a person's residual, or 0 for a normal trait.
pub fn test_genes(
    columns: &Columns,
    null: &Null,
    scanned: &[f64],
    skewness: f64,
    progress: &Progress,
) -> Result<Vec<GeneOutcome>> {
    let test = |scratch: &mut Vec<u32>, gene: &Layout| {
        progress.check()?;
        let lists = columns.lists_from(gene);
        let scanned = &scanned[gene.first..];
        let evidence = Evidence::new(gene, &lists[..gene.members.len()], null, scanned, scratch);
        let mut sets: Vec<SetOutcome> = Vec::new();
        let mut distinct = Vec::new();
        for set in &gene.sets {
            if let Some(equal) =
                gene.sets[..sets.len()].iter().position(|it| it.burden == set.burden)
            {
                sets.push(sets[equal]);
                continue;
            }
            let carries =
                |(at, dosage): &(u32, f64)| *dosage >= 0.5 && null.variances[*at as usize] > 0.0;
            let carriers = lists[set.burden].dosages().filter(carries).count() as u32;
            let outcome = evidence.test(set, scanned[set.burden].abs(), carriers, skewness);
            distinct.push((outcome.combined, 1.0));
            sets.push(outcome);
        }
        Ok(GeneOutcome { sets, combined: cauchy(distinct) })
    };
    columns.genes.par_iter().map_init(|| null.scratch(), test).collect()
}

/// A gene's members under one null.
struct Evidence<'a> {
    gene: &'a Layout,
    /// Normal deviates, or NaN.
    z: Vec<f64>,
    variances: Vec<f64>,
    /// Below the diagonal.
    covariances: Option<Matrix>,
}

impl<'a> Evidence<'a> {
    fn new(
        gene: &'a Layout,
        lists: &[Carriers],
        null: &Null,
        scanned: &[f64],
        scratch: &mut [u32],
    ) -> Self {
        let scores = null.scores(lists, &gene.members);
        let z = |at: usize| match (scanned[at], scores.variances[at].sqrt()) {
            (signed, deviation) if signed.is_nan() || deviation.is_nan() => {
                scores.values[at] / deviation
            }
            (signed, _) => deviate(signed.abs()).copysign(signed),
        };
        let z = (0..lists.len()).map(z).collect();
        let covariances = (lists.len() <= MOST_MEMBERS)
            .then(|| null.covariances(lists, &gene.members, &scores, scratch));
        Self { gene, z, variances: scores.variances, covariances }
    }

    fn test(&self, set: &Set, burden: f64, carriers: u32, skewness: f64) -> SetOutcome {
        let is_usable = |at: &usize| self.z[*at].is_finite() && self.gene.members[*at].weight > 0.0;
        let usable: Vec<usize> = set.members.iter().copied().filter(is_usable).collect();
        let acat_v = cauchy(usable.iter().map(|at| {
            let member = self.gene.members[*at];
            (
                normal(self.z[*at]),
                member.weight.powi(2) * member.frequency * (1.0 - member.frequency),
            )
        }));
        let lean = Lean { skewness: skewness.abs() / f64::from(carriers.max(1)).sqrt(), burden };
        let [skat, skat_o] = match &self.covariances {
            Some(covariances) if !usable.is_empty() => {
                self.variance_tests(&usable, covariances, &lean)
            }
            _ => [f64::NAN; 2],
        };
        let combined = cauchy([burden, skat, skat_o, acat_v].map(|test| (test, 1.0)));
        SetOutcome { carriers, skat, skat_o, acat_v, combined }
    }

    fn variance_tests(&self, usable: &[usize], covariances: &Matrix, lean: &Lean) -> [f64; 2] {
        let deviation = |at: &usize| self.gene.members[*at].weight * self.variances[*at].sqrt();
        let largest = usable.iter().map(deviation).fold(0.0, f64::max);
        let weight = |at: usize| self.gene.members[at].weight / largest;
        let mut weighted = Matrix::zeros(usable.len(), usable.len());
        let [mut squares, mut sum, mut sum_variance] = [0.0; 3];
        for (place, first) in usable.iter().copied().enumerate() {
            let score = self.z[first] * deviation(&first) / largest;
            squares += score * score;
            sum += score;
            for (entry, second) in weighted.row_mut(place).iter_mut().zip(usable.iter().copied()) {
                let covariance = match first == second {
                    true => self.variances[first],
                    false => covariances.row(first.max(second))[first.min(second)],
                };
                *entry = weight(first) * weight(second) * covariance;
                sum_variance += *entry;
            }
        }
        sum *= lean.shrinkage(sum.abs() / sum_variance.sqrt());
        optimal::log_tails(weighted, squares, sum * sum).map(|log| 0.0 - log / LN_10)
    }
}

/// For a skewed trait, deviates that each have the right two-sided P all lean one way, so their sum
/// is too often large.
struct Lean {
    /// Of the score of the set's burden.
    skewness: f64,
    /// Its -log10 P, which allows for that.
    burden: f64,
}

impl Lean {
    /// The factor that takes the sum's `z` down to the burden's, as far as skewness can be the cause.
    fn shrinkage(&self, z: f64) -> f64 {
        if self.skewness == 0.0 || self.burden.is_nan() || !z.is_normal() {
            return 1.0;
        }
        // The first term of the Cornish-Fisher expansion.
        (deviate(self.burden) / z).clamp(1.0 / (1.0 + self.skewness * z / 6.0), 1.0)
    }
}

/// Finite, even for a P of 0.
fn deviate(log10p: f64) -> f64 {
    tails::deviate(log10p.min(1e6))
}

/// Combines pairs of -log10 P and a weight, whatever their correlation (Liu and Xie 2020).
fn cauchy(tests: impl IntoIterator<Item = (f64, f64)>) -> f64 {
    let tests: Vec<_> = tests.into_iter().filter(|test| !test.0.is_nan()).collect();
    let total: f64 = tests.iter().map(|test| test.1).sum();
    let strongest = tests.iter().map(|test| test.0).fold(f64::NAN, f64::max);
    if strongest > 30.0 {
        // So far out, the combination is the weighted harmonic mean.
        let sum: f64 = tests.iter().map(|(test, weight)| weight * exp10(test - strongest)).sum();
        return strongest + log10(sum / total);
    }
    let term = |(test, weight): &(f64, f64)| weight / tan(PI * exp10(-test).min(HIGHEST_P));
    0.0 - log10(atan2(1.0, tests.iter().map(term).sum::<f64>() / total) / PI)
}
