//! The exact least-squares Wald test.
//!
//! With Q the covariate basis and r a trait's residual, a fit needs only g'g and g'[Q | r]. Those
//! products are the whole cost; missing calls and missing trait values only subtract rows.

mod products;
mod residuals;
mod solve;
#[cfg(test)]
mod tests;

pub use self::products::Precision;
use self::products::{Multiplier, Quantised};
use self::residuals::{residualise, sizes_of};
use self::solve::{Gaps, Solver};
use super::basis::Basis;
use super::pattern::Pattern;
use super::{Fit, NullModel, Status};
use crate::genotypes::Block;
use crate::kernel::dense::Matrix;
use crate::{Progress, Result};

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
    /// As in the design.
    without_p: Vec<bool>,
}

pub struct Linear {
    outcomes: Outcomes,
    /// The greatest size in each column of the basis.
    largest: Vec<f64>,
    /// Built when first needed, by [`Precision`].
    quantised: [Option<Quantised>; 2],
}

impl Linear {
    /// Also returns each quantitative trait's column and null model.
    pub fn new(
        basis: &Basis,
        patterns: &[Pattern],
        traits: &[Vec<f64>],
        without_p: &[bool],
    ) -> (Self, Vec<(usize, NullModel)>) {
        let (mut members, mut ranges) = (Vec::new(), Vec::new());
        for pattern in patterns {
            ranges.push(members.len()..members.len() + pattern.quantitative.len());
            members.extend(pattern.quantitative.iter().map(|column| (pattern, *column)));
        }
        let ((list, residuals), (_, largest)) =
            rayon::join(|| residualise(basis, &members, traits), || sizes_of(&basis.rows));
        let describe = |((pattern, column), outcome): (&(&Pattern, usize), &Outcome)| {
            let (samples, redundant) = (pattern.observed.len(), basis.redundant(&pattern.factor));
            (*column, NullModel { samples, redundant, separated: 0, status: outcome.status })
        };
        let models = members.iter().zip(&list).map(describe).collect();
        let outcomes = Outcomes { list, residuals, ranges, without_p: without_p.to_vec() };
        (Self { outcomes, largest, quantised: [None, None] }, models)
    }

    /// Must be called before [`Linear::fit`] at that precision.
    pub fn prepare(&mut self, basis: &Basis, patterns: &[Pattern], precision: Precision) {
        if !self.outcomes.list.is_empty()
            && let Some(slot @ None) = self.quantised.get_mut(precision as usize)
        {
            *slot = Some(Quantised::new(
                basis,
                &self.largest[1..],
                patterns,
                &self.outcomes,
                precision,
            ));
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
        let gaps = block.rows().zip(block.tallies()).map(|(row, tally)| {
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
