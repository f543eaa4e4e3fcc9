//! Logistic regression: Wald's test where it can be trusted, and elsewhere Firth's estimate with
//! the saddlepoint P of the score.
//!
//! Most variants converge in [`quick`], which never forms a variant's own Hessian, and which for a
//! list visits only the carriers. The rest go to [`exact`], which is plain Newton in float64.

mod exact;
mod listed;
mod null;
mod quick;
mod score;
#[cfg(test)]
mod tests;
mod variant;

use self::null::Null;
use self::quick::Quick;
use self::variant::Variant;
use super::basis::Basis;
use super::cholesky::Cholesky;
use super::fit::Alleles;
use super::pattern::Pattern;
use super::{Fit, NullModel, Status, tails};
use crate::genotypes::{Block, Subset, Tally};
use crate::kernel::adjusted::{self, Series};
use crate::kernel::dense::{Matrix, dot};
use crate::{Progress, Result};

/// Variants that share each pass over the covariates.
const GROUP: usize = 16;

/// A binary trait. Each slice has an entry for each analysed sample.
pub struct Trait<'a> {
    pub column: usize,
    pub values: &'a [f64],
    pub offsets: Option<Vec<f64>>,
    pub haploid: &'a [bool],
    /// Whether variants that are not lists are only counted.
    pub rare_only: bool,
}

pub struct Logistic {
    pub column: usize,
    pub summary: NullModel,
    pattern: usize,
    rare_only: bool,
    cases: Subset,
    haploid_cases: Subset,
    null: Option<Null>,
}

/// BETA, SE and how they were reached.
type Estimate = (f64, f64, Status);
/// A fit, or the reason that there is none.
type Attempt<T> = Result<std::result::Result<T, Status>>;

impl Logistic {
    pub fn new(
        basis: &Basis,
        patterns: &[Pattern],
        pattern: usize,
        outcome: Trait,
        progress: &Progress,
    ) -> Result<Self> {
        let Trait { column, values, offsets, haploid, rare_only } = outcome;
        let Pattern { observed, factor, .. } = &patterns[pattern];
        let (samples, redundant) = (observed.len(), basis.redundant(factor));
        let mut summary = NullModel { samples, redundant, separated: 0, status: Status::Fitted };
        let null = Null::new(basis, observed, factor, values, offsets, progress)?;
        match &null {
            Ok(null) => summary.separated = samples - null.informative.len(),
            Err(status) => summary.status = *status,
        }
        let cases = || values.iter().map(|y| *y == 1.0);
        Ok(Self {
            column,
            summary,
            pattern,
            rare_only,
            cases: Subset::new(cases()),
            haploid_cases: Subset::new(cases().zip(haploid).map(|(case, single)| case & single)),
            null: null.ok(),
        })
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
        for (row, counts) in rows.iter_mut().zip(self.count(block, &observed, pattern)) {
            let status = match counts.status {
                _ if self.null.is_none() => self.summary.status,
                Status::Pending if self.rare_only && !block.is_listed() => Status::Fitted,
                status => status,
            };
            row[self.column] = Fit { status, ..counts };
        }
        let Some(null) = &self.null else { return Ok(()) };
        let block =
            if self.summary.separated == 0 { observed } else { block.select(&null.informative) };
        let fits = block.rows().zip(rows.iter_mut().map(|row| &mut row[self.column]));
        let mut pending: Vec<_> = fits.filter(|(_, fit)| fit.status == Status::Pending).collect();
        // Few lists ever need a pass over the covariates, so it takes many to fill a group.
        for group in pending.chunks_mut(if block.is_listed() { 4 * GROUP } else { GROUP }) {
            let variants: Vec<_> = group.iter().map(|(row, _)| Variant::new(*row, null)).collect();
            let quick = quick::converge(null, basis, &variants, progress)?;
            let has_series = |fit: &Quick| fit.is_firth() && !block.is_listed();
            let wanting = quick.iter().filter(|fit| has_series(fit));
            let columns: Vec<_> =
                wanting.map(|fit| (fit.variant.genotypes(), &fit.score.projection[..])).collect();
            let mut series = adjusted::series(&null.samples, &columns).into_iter();
            for ((_, fit), quick) in group.iter_mut().zip(&quick) {
                let series = has_series(quick).then(|| series.next()).flatten();
                finish(fit, quick, series, null, basis, progress)?;
            }
        }
        Ok(())
    }

    /// Each variant's counts among the observed, the cases and the controls.
    fn count(&self, block: &Block, observed: &Block, pattern: &Pattern) -> Vec<Fit> {
        let tallies = observed.tallies();
        let [haploid, cases, haploid_cases] = [&pattern.haploid, &self.cases, &self.haploid_cases]
            .map(|subset| (!subset.is_empty()).then(|| block.select(subset).tallies().to_vec()));
        let count = |(at, all): (usize, &Tally)| {
            let [haploid, cases, haploid_cases] = [&haploid, &cases, &haploid_cases]
                .map(|tallies| tallies.as_ref().map_or(all.without(all), |tallies| tallies[at]));
            let controls =
                Alleles::new(&all.without(&cases), Some(&haploid.without(&haploid_cases)));
            Fit {
                cases: cases.called,
                case_frequency: Alleles::new(&cases, Some(&haploid_cases)).frequency(),
                control_frequency: controls.frequency(),
                ..Fit::counted(all, Some(&haploid))
            }
        };
        tallies.iter().enumerate().map(count).collect()
    }
}

fn finish(
    fit: &mut Fit,
    quick: &Quick,
    series: Option<Series>,
    null: &Null,
    basis: &Basis,
    progress: &Progress,
) -> Result<()> {
    let variant = quick.variant;
    let estimate = match quick.estimate() {
        Some(estimate) => Ok(estimate),
        None => fit_exactly(null, basis, variant, &quick.start(null), quick.is_firth(), progress)?,
    };
    match estimate {
        Ok((beta, se, Status::Firth)) => {
            let log10p = quick.score.log10p(null, basis, variant, series);
            let se = score::matching_error(beta, se, tails::deviate(log10p));
            *fit = Fit { beta, se, log10p, status: Status::Firth, ..*fit };
        }
        Ok((beta, se, status)) => {
            *fit = Fit { beta, se, log10p: tails::normal(beta / se), status, ..*fit }
        }
        Err(status) => fit.status = status,
    }
    Ok(())
}

/// Starts from the coefficients `start`. Unless told to use `firth`, it first tries without.
fn fit_exactly(
    null: &Null,
    basis: &Basis,
    variant: &Variant,
    start: &[f64],
    firth: bool,
    progress: &Progress,
) -> Attempt<Estimate> {
    let genotypes = variant.row.to_floats();
    let called = Subset::new(genotypes.iter().map(|g| !g.is_nan()));
    let (samples, genotypes) = (called.pick(null.informative.indices()), called.pick(&genotypes));
    let outcome: Vec<f64> = called.pick(&null.cases).into_iter().map(f64::from).collect();
    let Variant { centre, reach, .. } = *variant;
    if reach == 0.0 {
        return Ok(Err(Status::Collinear));
    }
    let design = Matrix::from_rows(samples.len(), basis.width() + 1, |at, row| {
        row[..basis.width()].copy_from_slice(basis.rows.row(samples[at] as usize));
        row[basis.width()] = (genotypes[at] - centre) / reach;
    });
    // A start has come from a fit, which rules out what the unweighted factor would show.
    let is_doubtful = start[basis.width()] == 0.0 || samples.len() <= design.columns();
    let everyone: Vec<u32> = (0..samples.len() as u32).collect();
    let unweighted = is_doubtful.then(|| Cholesky::new(design.gram(&everyone, None)));
    if unweighted.as_ref().is_some_and(|factor| samples.len() <= factor.rank()) {
        return Ok(Err(Status::TooFewSamples));
    } else if outcome.iter().all(|y| *y == outcome[0]) {
        return Ok(Err(Status::ConstantTrait));
    } else if unweighted.is_some_and(|factor| factor.is_redundant(basis.width())) {
        return Ok(Err(Status::Collinear));
    }
    let mut predictor = called.pick(&null.predictor);
    predictor.iter_mut().enumerate().for_each(|(at, eta)| *eta += dot(design.row(at), start));
    for status in [Status::Fitted, Status::Firth].into_iter().skip(firth.into()) {
        let fitted =
            exact::fit(&design, &outcome, predictor.clone(), status == Status::Firth, progress)?;
        if let Some((beta, se)) = fitted.and_then(|fitted| fitted.last) {
            let beta = start[basis.width()] + beta;
            return Ok(Ok((beta / reach, se / reach, status)));
        }
    }
    Ok(Err(Status::NotConverged))
}
