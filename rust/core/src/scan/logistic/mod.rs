//! The maximum-likelihood logistic Wald test, with Firth's penalty where there is no maximum.
//!
//! Most variants converge in [`quick`], which never forms a variant's own Hessian. The rest go to
//! [`exact`], which is plain Newton in float64.

mod exact;
mod quick;
#[cfg(test)]
mod tests;

use self::quick::Quick;
use super::basis::Basis;
use super::cholesky::Cholesky;
use super::pattern::Pattern;
use super::{Fit, NullModel, Status, tails};
use crate::genotypes::{Block, Row, Subset};
use crate::kernel::dense::{Matrix, add_scaled, dot};
use crate::kernel::logistic::{CHUNK, Samples};
use crate::kernel::multiversion;
use crate::{Progress, Result};

/// A sample fitted this closely by the covariates alone says nothing about any variant.
const SEPARATED: f64 = 1e-9;
/// Variants that share each pass over the covariates.
const GROUP: usize = 16;

pub struct Logistic {
    pub column: usize,
    pub summary: NullModel,
    pattern: usize,
    null: Option<Null>,
}

/// The fit without any variant, over the samples that carry information.
struct Null {
    informative: Subset,
    cases: Vec<bool>,
    /// The linear predictor, and mu (1 - mu).
    predictor: Vec<f64>,
    weights: Vec<f64>,
    total_weight: f64,
    /// How fast the Hessian changes shape with a shift of the whitened covariates' coefficients.
    skewness: f64,
    /// Takes the basis to the covariates of `samples`.
    whitening: Matrix,
    samples: Samples,
}

/// One variant's genotypes, ready to fit.
struct Variant {
    /// Centred and in whole chunks, with NaN for a missing call.
    genotypes: Vec<f32>,
    missing: Vec<u32>,
    /// The largest distance from the mean.
    reach: f64,
    /// Whether some threshold on the genotype has all cases on one side and all controls on the other.
    separates: bool,
}

impl Logistic {
    pub fn new(
        basis: &Basis,
        patterns: &[Pattern],
        pattern: usize,
        column: usize,
        values: &[f64],
        offsets: Option<Vec<f64>>,
        progress: &Progress,
    ) -> Result<Self> {
        let Pattern { observed, factor, .. } = &patterns[pattern];
        let (samples, redundant) = (observed.len(), basis.redundant(factor));
        let summary = NullModel { samples, redundant, separated: 0, status: Status::Fitted };
        let mut model = Self { column, summary, pattern, null: None };
        match Null::new(basis, observed, factor, values, offsets, progress)? {
            Ok(null) => {
                model.summary.separated = samples - null.informative.len();
                model.null = Some(null);
            }
            Err(status) => model.summary.status = status,
        }
        Ok(model)
    }

    pub fn fit(
        &self,
        block: &Block,
        basis: &Basis,
        patterns: &[Pattern],
        rows: &mut [&mut [Fit]],
        progress: &Progress,
    ) -> Result<()> {
        let pattern = &patterns[self.pattern];
        let observed = block.select(&pattern.observed);
        for (row, counts) in rows.iter_mut().zip(pattern.count(block, &observed.tallies())) {
            let status = if self.null.is_some() { counts.status } else { self.summary.status };
            row[self.column] = Fit { status, ..counts };
        }
        let Some(null) = &self.null else { return Ok(()) };
        let block =
            if self.summary.separated == 0 { observed } else { block.select(&null.informative) };
        let fits = block.rows().zip(rows.iter_mut().map(|row| &mut row[self.column]));
        let mut pending: Vec<_> = fits.filter(|(_, fit)| fit.status == Status::Pending).collect();
        for group in pending.chunks_mut(GROUP) {
            let variants: Vec<_> = group.iter().map(|(row, _)| prepare(row, &null.cases)).collect();
            let mut quick: Vec<_> =
                variants.iter().map(|variant| Quick::new(null, basis, variant)).collect();
            quick::converge(null, &mut quick, progress)?;
            for (((row, fit), variant), quick) in group.iter_mut().zip(&variants).zip(quick) {
                let estimate = match quick.estimate() {
                    Some(estimate) => Ok(estimate),
                    None => null.fit_exactly(basis, row, variant, &quick.start(null), progress)?,
                };
                match estimate {
                    Ok((beta, se, status)) => {
                        **fit = Fit { beta, se, log10p: tails::normal(beta / se), status, ..**fit }
                    }
                    Err(status) => fit.status = status,
                }
            }
        }
        Ok(())
    }
}

/// BETA, SE and how they were reached.
type Estimate = (f64, f64, Status);
/// A fit, or the reason that there is none.
type Attempt<T> = Result<std::result::Result<T, Status>>;

impl Null {
    fn new(
        basis: &Basis,
        observed: &Subset,
        factor: &Cholesky,
        values: &[f64],
        offsets: Option<Vec<f64>>,
        progress: &Progress,
    ) -> Attempt<Self> {
        let outcome = observed.pick(values);
        let (cases, count) = (outcome.iter().sum::<f64>(), outcome.len() as f64);
        if outcome.len() < factor.rank() + 2 {
            return Ok(Err(Status::TooFewSamples));
        }
        if cases == 0.0 || cases == count {
            return Ok(Err(Status::ConstantTrait));
        }
        let rows_of = |subset: &Subset| {
            let copy = |at: usize, row: &mut [f64]| {
                row.copy_from_slice(basis.rows.row(subset.indices()[at] as usize))
            };
            Matrix::from_rows(subset.len(), basis.width(), copy)
        };
        // Every later fit starts from this predictor and adds only its own columns, so offsets stay.
        let mut start = offsets.map_or_else(|| vec![0.0; outcome.len()], |all| observed.pick(&all));
        let shift = libm::log(cases / (count - cases)) - start.iter().sum::<f64>() / count;
        start.iter_mut().for_each(|eta| *eta += shift);
        let Some(fitted) = exact::fit(&rows_of(observed), &outcome, start, false, progress)? else {
            return Ok(Err(Status::NotConverged));
        };

        let mut predictor = vec![f64::NAN; values.len()];
        for (sample, eta) in observed.indices().iter().zip(fitted.predictor) {
            if (values[*sample as usize] - exact::logistic(eta).0).abs() > SEPARATED {
                predictor[*sample as usize] = eta;
            }
        }
        let informative = Subset::new(predictor.iter().map(|eta| !eta.is_nan()));
        if informative.is_empty() {
            return Ok(Err(Status::ConstantTrait));
        }
        let (outcome, predictor) = (informative.pick(values), informative.pick(&predictor));
        let weights: Vec<f64> = predictor.iter().map(|eta| exact::logistic(*eta).1).collect();
        let whitening =
            Cholesky::new(basis.rows.gram(informative.indices(), Some(&weights))).whitening(1.0);
        let whitened = rows_of(&informative).times(&whitening);
        let samples = Samples::new(&whitened, &predictor, &outcome);
        let mut third = vec![0.0; whitened.columns()];
        for (sample, (eta, weight)) in predictor.iter().zip(&weights).enumerate() {
            let (row, slope) = (whitened.row(sample), 1.0 - 2.0 * exact::logistic(*eta).0);
            add_scaled(&mut third, weight * slope * dot(row, row), row);
        }
        // The intercept changes only its scale.
        let skewness = dot(&third[1..], &third[1..]).sqrt();
        let total_weight = weights.iter().sum();
        let cases = outcome.iter().map(|y| *y != 0.0).collect();
        Ok(Ok(Self {
            informative,
            cases,
            predictor,
            weights,
            total_weight,
            skewness,
            whitening,
            samples,
        }))
    }

    fn fit_exactly(
        &self,
        basis: &Basis,
        row: &Row,
        variant: &Variant,
        start: &[f64],
        progress: &Progress,
    ) -> Attempt<Estimate> {
        let genotypes = row.to_floats();
        let called = Subset::new(genotypes.iter().map(|g| !g.is_nan()));
        let (samples, genotypes) =
            (called.pick(self.informative.indices()), called.pick(&genotypes));
        let outcome: Vec<f64> = called.pick(&self.cases).into_iter().map(f64::from).collect();
        let mean = row.tally().mean();
        if variant.reach == 0.0 {
            return Ok(Err(Status::Collinear));
        }
        let design = Matrix::from_rows(samples.len(), basis.width() + 1, |at, row| {
            row[..basis.width()].copy_from_slice(basis.rows.row(samples[at] as usize));
            row[basis.width()] = (genotypes[at] - mean) / variant.reach;
        });
        let unweighted =
            Cholesky::new(design.gram(&(0..samples.len() as u32).collect::<Vec<_>>(), None));
        if samples.len() <= unweighted.rank() {
            return Ok(Err(Status::TooFewSamples));
        } else if outcome.iter().all(|y| *y == outcome[0]) {
            return Ok(Err(Status::ConstantTrait));
        } else if unweighted.is_redundant(basis.width()) {
            return Ok(Err(Status::Collinear));
        }
        let mut predictor = called.pick(&self.predictor);
        predictor.iter_mut().enumerate().for_each(|(at, eta)| *eta += dot(design.row(at), start));
        for status in [Status::Fitted, Status::Firth].into_iter().skip(variant.separates.into()) {
            let fitted = exact::fit(
                &design,
                &outcome,
                predictor.clone(),
                status == Status::Firth,
                progress,
            )?;
            if let Some((beta, se)) = fitted.and_then(|fitted| fitted.last) {
                let beta = start[basis.width()] + beta;
                return Ok(Ok((beta / variant.reach, se / variant.reach, status)));
            }
        }
        Ok(Err(Status::NotConverged))
    }
}

multiversion! {
    fn prepare(row: &Row, cases: &[bool]) -> Variant {
        let tally = row.tally();
        let mean = tally.mean();
        let mut genotypes = vec![f32::NAN; row.samples().next_multiple_of(CHUNK)];
        row.write(&mut genotypes, |dosage| (dosage - mean) as f32);
        // Shifted to be positive, floats order as their bits do, and integer extremes vectorise.
        let (mut least, mut most) = ([u32::MAX; 2], [0u32; 2]);
        for (g, case) in genotypes.iter().zip(cases) {
            let key = (g + 4.0).to_bits();
            for (class, member) in [!case, *case].into_iter().enumerate() {
                let counts = member & !g.is_nan();
                least[class] = least[class].min(if counts { key } else { u32::MAX });
                most[class] = most[class].max(if counts { key } else { 0 });
            }
        }
        let distance = |key: u32| f64::from(f32::from_bits(key) - 4.0).abs();
        let spans = tally.spread() > 0.0;
        let reach = if spans { distance(least[0].min(least[1])).max(distance(most[0].max(most[1]))) } else { 0.0 };
        let missing = if (tally.called as usize) < row.samples() { row.missing() } else { Vec::new() };
        Variant { genotypes, missing, reach, separates: most[0] <= least[1] || most[1] <= least[0] }
    }
}
