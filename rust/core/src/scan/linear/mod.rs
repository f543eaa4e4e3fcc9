//! The exact least-squares Wald test.
//!
//! With Q the covariate basis and r a trait's residual, a fit needs only g'g and g'[Q | r]. Those
//! products are the whole cost; missing calls and missing trait values only subtract rows.

mod products;
mod solve;
#[cfg(test)]
mod tests;

use rayon::prelude::*;

pub use self::products::Precision;
use self::products::{Multiplier, Quantised};
use self::solve::{Gaps, Solver};
use super::basis::Basis;
use super::pattern::Pattern;
use super::{Fit, NullModel, Status};
use crate::genotypes::Block;
use crate::kernel::dense::{Matrix, add_scaled, dot};
use crate::{Progress, Result};

/// A trait counts as constant when the covariates leave less than this share of its variance.
const EXPLAINED: f64 = 1e-20;

/// A quantitative trait.
struct Outcome {
    /// Its place among all the traits of the scan.
    column: usize,
    /// The residual sum of squares, and the largest residual.
    squares: f64,
    largest: f64,
    status: Status,
}

/// The quantitative traits, ordered by pattern.
struct Outcomes {
    list: Vec<Outcome>,
    /// By sample and outcome, with zero for a missing value.
    residuals: Matrix,
    /// The outcomes of each pattern.
    ranges: Vec<std::ops::Range<usize>>,
}

pub struct Linear {
    outcomes: Outcomes,
    /// Built when first needed, by [`Precision`].
    quantised: [Option<Quantised>; 2],
}

impl Linear {
    /// Also returns each quantitative trait's column and null model.
    pub fn new(
        basis: &Basis,
        patterns: &[Pattern],
        traits: &[Vec<f64>],
    ) -> (Self, Vec<(usize, NullModel)>) {
        let (mut members, mut ranges) = (Vec::new(), Vec::new());
        for pattern in patterns {
            ranges.push(members.len()..members.len() + pattern.quantitative.len());
            members.extend(pattern.quantitative.iter().map(|column| (pattern, *column)));
        }
        let fit = |(pattern, column): &(&Pattern, usize)| {
            residualise(basis, pattern, *column, &traits[*column])
        };
        let (list, columns): (Vec<_>, Vec<_>) = members.par_iter().map(fit).unzip();
        let residuals = Matrix::from_rows(basis.rows.rows(), list.len(), |sample, row| {
            row.iter_mut().zip(&columns).for_each(|(value, column)| *value = column[sample]);
        });
        let describe = |((pattern, column), outcome): (&(&Pattern, usize), &Outcome)| {
            let (samples, redundant) = (pattern.observed.len(), basis.redundant(&pattern.factor));
            (*column, NullModel { samples, redundant, separated: 0, status: outcome.status })
        };
        let models = members.iter().zip(&list).map(describe).collect();
        (Self { outcomes: Outcomes { list, residuals, ranges }, quantised: [None, None] }, models)
    }

    /// Must be called before [`Linear::fit`] at that precision.
    pub fn prepare(&mut self, basis: &Basis, patterns: &[Pattern], precision: Precision) {
        if !self.outcomes.list.is_empty()
            && let Some(slot @ None) = self.quantised.get_mut(precision as usize)
        {
            *slot = Some(Quantised::new(basis, patterns, &self.outcomes, precision));
        }
    }

    /// Fills the pending fits of `rows`, one row a variant, except where `precision` is too low.
    pub fn fit(
        &self,
        block: &Block,
        basis: &Basis,
        patterns: &[Pattern],
        precision: Precision,
        rows: &mut [&mut [Fit]],
        progress: &Progress,
    ) -> Result<()> {
        let outcomes = &self.outcomes;
        if outcomes.list.is_empty() {
            return Ok(());
        }
        let quantised = self.quantised.get(precision as usize).and_then(Option::as_ref);
        let multiplier = Multiplier::new(block, basis, outcomes, quantised);
        let gaps = block.rows().zip(multiplier.tallies()).map(|(row, tally)| {
            ((tally.called as usize) < block.samples())
                .then(|| Gaps::new(row.missing(), basis, outcomes))
        });
        let gaps: Vec<_> = gaps.collect();
        for (index, pattern) in patterns.iter().enumerate() {
            progress.check()?;
            let is_pending = |row: &[Fit]| {
                pattern.quantitative.iter().any(|at| row[*at].status == Status::Pending)
            };
            if !rows.iter().any(|row| is_pending(row)) {
                continue;
            }
            let products = multiplier.over(index, pattern);
            let mut solver = Solver::new(basis, pattern, outcomes, index);
            for (variant, counts) in
                pattern.count(block, products.tallies()).into_iter().enumerate()
            {
                if is_pending(rows[variant]) {
                    solver.fit(&products, variant, counts, gaps[variant].as_ref(), rows[variant]);
                }
            }
        }
        Ok(())
    }
}

fn residualise(
    basis: &Basis,
    pattern: &Pattern,
    column: usize,
    values: &[f64],
) -> (Outcome, Vec<f64>) {
    let observed = || pattern.observed.indices().iter().map(|sample| *sample as usize);
    let origin = observed().next().map_or(0.0, |sample| values[sample]);
    let mut residuals: Vec<f64> =
        values.iter().map(|y| if y.is_nan() { 0.0 } else { y - origin }).collect();
    let total = dot(&residuals, &residuals);
    let mut squares = total;
    // A second round removes what rounding left, which matters only if the first removed nearly all.
    for _ in 0..2 {
        let mut products = vec![0.0; basis.width()];
        observed().for_each(|i| add_scaled(&mut products, residuals[i], basis.rows.row(i)));
        let slopes = pattern.factor.solve(&products);
        observed().for_each(|i| residuals[i] -= dot(&slopes, basis.rows.row(i)));
        squares = dot(&residuals, &residuals);
        if squares > 1e-3 * total {
            break;
        }
    }
    let status = match pattern.observed.len() {
        samples if samples < pattern.factor.rank() + 2 => Status::TooFewSamples,
        _ if squares <= EXPLAINED * total => Status::ConstantTrait,
        _ => Status::Fitted,
    };
    let largest = residuals.iter().fold(0.0, |most, r| r.abs().max(most));
    (Outcome { column, squares, largest, status }, residuals)
}
