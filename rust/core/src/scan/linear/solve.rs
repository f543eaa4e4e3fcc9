//! From cross-products to BETA, SE and P.

use std::cell::OnceCell;
use std::ops::Range;

use super::Outcomes;
use super::products::PatternProducts;
use crate::kernel::dense::{Matrix, dot};
use crate::scan::basis::Basis;
use crate::scan::cholesky::Cholesky;
use crate::scan::pattern::Pattern;
use crate::scan::{Fit, Status, tails};

/// The standard deviation allowed to BETA's rounding error, in standard errors; 1e-6 is 6.7 of them.
const TOLERANCE: f64 = 1.5e-7;
/// Below this share of a sum of squares, what is left of it is rounding.
const VANISHED: f64 = 1e-9;
/// Likewise for a trait, whose sums are more exact.
const PERFECT_FIT: f64 = 3e-14;

/// One variant's missing calls, and what they take from the cross-products.
pub struct Gaps {
    samples: Vec<u32>,
    /// Of the basis, over all of them.
    gram: OnceCell<Matrix>,
    /// Each outcome times the basis, and times itself.
    cross: Matrix,
    squares: Vec<f64>,
}

impl Gaps {
    pub(super) fn new(samples: Vec<u32>, basis: &Basis, outcomes: &Outcomes) -> Self {
        let cross = outcomes.residuals.cross(&basis.rows, &samples);
        let mut squares = vec![0.0; outcomes.list.len()];
        for sample in &samples {
            let residuals = outcomes.residuals.row(*sample as usize);
            squares.iter_mut().zip(residuals).for_each(|(sum, r)| *sum += r * r);
        }
        Self { cross, samples, gram: OnceCell::new(), squares }
    }

    /// The Gram matrix over those that have the pattern's traits, from the fewer rows.
    fn gram_within(&self, pattern: &Pattern, basis: &Basis) -> Matrix {
        let subtract = pattern.is_mostly_observed();
        let rows =
            self.samples.iter().filter(|sample| pattern.has_trait[**sample as usize] != subtract);
        let part = basis.rows.gram(&rows.copied().collect::<Vec<_>>(), None);
        if subtract {
            self.gram.get_or_init(|| basis.rows.gram(&self.samples, None)).minus(&part)
        } else {
            part
        }
    }
}

/// Fits one pattern's outcomes, a variant at a time.
pub struct Solver<'a> {
    basis: &'a Basis,
    pattern: &'a Pattern,
    outcomes: &'a Outcomes,
    members: Range<usize>,
    /// The centred products with the whole basis, then with each outcome.
    products: Vec<f64>,
    /// One row each.
    whitened: Matrix,
    slopes: Matrix,
}

impl<'a> Solver<'a> {
    pub(super) fn new(
        basis: &'a Basis,
        pattern: &'a Pattern,
        outcomes: &'a Outcomes,
        index: usize,
    ) -> Self {
        let members = outcomes.ranges[index].clone();
        let products = vec![0.0; basis.width() + members.len()];
        let [whitened, slopes] =
            pattern.whitening.each_ref().map(|x| Matrix::zeros(1, x.columns()));
        Self { basis, pattern, outcomes, members, products, whitened, slopes }
    }

    /// Fills the pending fits of `row`, leaving pending those that rounding could spoil.
    pub fn fit(
        &mut self,
        source: &PatternProducts,
        variant: usize,
        counts: Fit,
        gaps: Option<&Gaps>,
        row: &mut [Fit],
    ) {
        let width = self.basis.width();
        let uncalled = self.pattern.observed.len() - counts.samples as usize;
        let gaps = gaps.filter(|_| uncalled > 0);
        let (mut uncalled_sums, mut downdated) = (Vec::new(), None);
        if let Some(gaps) = gaps {
            let gram = gaps.gram_within(self.pattern, self.basis);
            uncalled_sums.extend(&gram.row(0)[1..]);
            uncalled_sums.extend(self.members.clone().map(|member| gaps.cross.row(member)[0]));
            downdated = Some(Cholesky::new(self.pattern.gram.minus(&gram)));
        }
        let factor = downdated.as_ref().unwrap_or(&self.pattern.factor);
        let df = f64::from(counts.samples) - factor.rank() as f64 - 1.0;

        let rounding = source.centred(variant, &uncalled_sums, uncalled, &mut self.products[1..]);
        let (with_basis, with_outcomes) = self.products.split_at(width);
        let explained = if let Some(factor) = &downdated {
            let slopes = self.slopes.row_mut(0);
            slopes.copy_from_slice(with_basis);
            factor.forward(slopes);
            let explained = dot(slopes, slopes);
            factor.backward(slopes);
            explained
        } else {
            let [inverse, transposed] = &self.pattern.whitening;
            inverse.premultiply(with_basis, &mut self.whitened);
            let whitened = self.whitened.row(0);
            transposed.premultiply(whitened, &mut self.slopes);
            dot(whitened, whitened)
        };
        let (slopes, spread) = (self.slopes.row(0), source.tallies()[variant].spread());
        let unexplained = spread - explained;
        // An error e in the products with the basis changes `unexplained` by 2 slopes'e.
        let scaled: f64 =
            slopes[1..].iter().zip(rounding.units).map(|(c, unit)| (c * unit).powi(2)).sum();
        let spread_error = 2.0 * (scaled * rounding.variance).sqrt() / unexplained;

        for (at, member) in self.members.clone().enumerate() {
            let outcome = &self.outcomes.list[member];
            let fit = &mut row[outcome.column];
            if fit.status != Status::Pending {
                continue;
            }
            *fit = counts;
            let (mut product, mut squares, mut leak) = (with_outcomes[at], outcome.squares, 0.0);
            if let Some(gaps) = gaps {
                // Over the called samples the residual is no longer orthogonal to the basis.
                let mut overlap = gaps.cross.row(member).to_vec();
                product += dot(slopes, &overlap);
                factor.forward(&mut overlap);
                squares -= gaps.squares[member] + dot(&overlap, &overlap);
                factor.backward(&mut overlap);
                leak = overlap[1..]
                    .iter()
                    .zip(rounding.units)
                    .map(|(c, unit)| (c * unit).powi(2))
                    .sum();
            }
            let beta = product / unexplained;
            let left = squares - beta * product;
            let se = (left / df / unexplained).sqrt();
            let t = (beta / se).abs();
            let unit = rounding.units.get(width - 1 + at).unwrap_or(&0.0);
            let product_error =
                ((unit * unit + leak) * rounding.variance).sqrt() / (unexplained * se);
            let error = (product_error + t.max(1.0) * spread_error) * (1.0 + t / df);

            fit.status = if outcome.status != Status::Fitted {
                outcome.status
            } else if counts.status != Status::Pending {
                counts.status
            } else if df < 1.0 {
                Status::TooFewSamples
            } else if !(rounding.units.is_empty() || (0.0..=TOLERANCE).contains(&error)) {
                Status::Pending
            } else if unexplained <= VANISHED * spread {
                Status::Collinear
            } else if left <= PERFECT_FIT * outcome.squares {
                Status::ConstantTrait
            } else {
                *fit = Fit { beta, se, spread: unexplained, ..counts };
                if self.outcomes.without_p.get(outcome.column) != Some(&true) {
                    fit.log10p = tails::student(t, df);
                }
                Status::Fitted
            };
        }
    }
}
