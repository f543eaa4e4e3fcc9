//! Association scans: every trait against every variant, in one pass over the genotypes.

mod basis;
pub(crate) mod cholesky;
mod filters;
mod fit;
mod hardy_weinberg;
mod linear;
mod logistic;
mod pattern;
mod reading;
pub mod saddlepoint;
mod sums;
pub mod tails;
#[cfg(test)]
mod testing;
pub mod text;

use rayon::prelude::*;

pub use self::basis::Basis;
use self::filters::Screen;
pub use self::filters::{Exclusion, Filters};
pub use self::fit::{Fit, Status};
use self::linear::{Linear, Precision};
use self::logistic::{Logistic, Trait};
use self::pattern::Pattern;
pub use self::reading::{BLOCK_BYTES, BLOCK_VARIANTS};
use self::sums::Weights;
use crate::genotypes::{Block, Source, Subset};
use crate::{Error, Progress, Result};

/// What to fit. Every slice has an entry for each sample of the genotype source.
pub struct Design<'a> {
    /// The samples that take part, and that the filters count.
    pub kept: &'a [bool],
    pub founders: &'a [bool],
    /// Samples with one copy of the chromosome.
    pub haploid: &'a [bool],
    /// NaN leaves the sample out of every fit. The intercept is implied.
    pub covariates: Vec<&'a [f64]>,
    /// NaN leaves the sample out of that trait's fits.
    pub traits: Vec<&'a [f64]>,
    /// For each trait, whether it is 0/1 and takes logistic regression.
    pub binary: &'a [bool],
    /// Empty, or a flag for each trait. A binary one then tests rare variants and counts the rest.
    pub rare_only: &'a [bool],
    /// Empty, or a flag for each trait. A quantitative one then leaves P to the caller.
    pub without_p: &'a [bool],
    /// Empty, or for each trait the log odds that a logistic model holds fixed.
    pub offsets: Vec<&'a [f64]>,
    /// The w of [`Results::sums`] and of [`Results::square_sums`]. NaN counts as 0.
    pub weights: Vec<&'a [f64]>,
    pub square_weights: Vec<&'a [f64]>,
    pub filters: Filters,
}

/// What was learnt about a trait before any variant was read.
#[derive(Clone, Debug)]
pub struct NullModel {
    pub samples: usize,
    /// Covariates that are constant or collinear among this trait's samples.
    pub redundant: Vec<usize>,
    /// Samples whose binary outcome the covariates predict perfectly.
    pub separated: usize,
    pub status: Status,
}

pub struct Results {
    /// For each variant asked for.
    pub exclusions: Vec<Option<Exclusion>>,
    /// By variant that passed the filters, then by trait.
    pub fits: Vec<Fit>,
    /// Heterozygous calls in haploid samples, over the variants that passed.
    pub haploid_heterozygotes: u64,
    /// By column of weights, then by variant that passed: the sum of w c over the kept samples with
    /// every covariate, where c is the genotype less its mean among them, or 0 if it is missing.
    pub sums: Vec<Vec<f64>>,
    /// Likewise the sum of w c^2.
    pub square_sums: Vec<Vec<f64>>,
}

impl Results {
    /// Puts the results of blocks, each with its variants' places, in the order of those places.
    fn join(parts: &[(Vec<usize>, Self)], variants: usize, scanner: &Scanner) -> Self {
        let mut exclusions = vec![None; variants];
        let mut origins = vec![None; variants];
        for (places, part) in parts {
            let mut rows = 0..;
            for (place, exclusion) in places.iter().zip(&part.exclusions) {
                exclusions[*place] = *exclusion;
                if exclusion.is_none() {
                    origins[*place] = rows.next().map(|row| (part, row));
                }
            }
        }
        let passed = || origins.iter().flatten();
        let traits = scanner.null_models.len();
        let fits: Vec<_> =
            passed().map(|(part, row)| &part.fits[row * traits..][..traits]).collect();
        let columns = |weights: &Weights, of: fn(&Self) -> &Vec<Vec<f64>>| {
            let column = |at: usize| passed().map(|(part, row)| of(part)[at][*row]).collect();
            (0..weights.columns()).map(column).collect()
        };
        Self {
            exclusions,
            fits: fits.concat(),
            haploid_heterozygotes: parts.iter().map(|part| part.1.haploid_heterozygotes).sum(),
            sums: columns(&scanner.weights, |part| &part.sums),
            square_sums: columns(&scanner.square_weights, |part| &part.square_sums),
        }
    }
}

pub struct Scanner {
    samples: usize,
    screen: Screen,
    /// Kept samples with every covariate. It does not depend on the traits, so no result does.
    analysed: Subset,
    basis: Basis,
    patterns: Vec<Pattern>,
    linear: Linear,
    logistic: Vec<Logistic>,
    weights: Weights,
    square_weights: Weights,
    null_models: Vec<NullModel>,
}

impl Scanner {
    pub fn new(design: &Design, progress: &Progress) -> Result<Self> {
        let samples = design.kept.len();
        let Design { covariates, traits, offsets, weights, square_weights, .. } = design;
        let mut columns =
            [covariates, traits, offsets, weights, square_weights].into_iter().flatten();
        if columns.any(|column| column.len() != samples)
            || design.binary.len() != design.traits.len()
        {
            return Err(Error::Invalid("every column needs one value for each sample".into()));
        }
        let mut complete = design.kept.to_vec();
        for column in &design.covariates {
            complete.iter_mut().zip(*column).for_each(|(flag, value)| *flag &= !value.is_nan());
        }
        let analysed = Subset::new(complete);
        let basis = Basis::new(&design.covariates, &analysed);
        let traits: Vec<_> = design.traits.par_iter().map(|values| analysed.pick(values)).collect();
        let haploid = analysed.pick(design.haploid);
        let patterns = Pattern::group(&traits, design.binary, &haploid, &basis, progress)?;

        let (linear, mut null_models) = Linear::new(&basis, &patterns, &traits, design.without_p);
        let binary = patterns
            .iter()
            .enumerate()
            .flat_map(|(index, pattern)| pattern.binary.iter().map(move |column| (index, *column)));
        let fitted = binary.collect::<Vec<_>>().into_par_iter().map(|(pattern, column)| {
            let outcome = Trait {
                column,
                values: &traits[column],
                offsets: design.offsets.get(column).map(|offsets| analysed.pick(offsets)),
                haploid: &haploid,
                rare_only: design.rare_only.get(column) == Some(&true),
            };
            Logistic::new(&basis, &patterns, pattern, outcome, progress)
        });
        let logistic = fitted.collect::<Result<Vec<_>>>()?;
        null_models.extend(logistic.iter().map(|model| (model.column, model.summary.clone())));
        null_models.sort_by_key(|pair| pair.0);
        let null_models = null_models.into_iter().map(|pair| pair.1).collect();
        Ok(Self {
            samples,
            screen: Screen::new(design),
            weights: Weights::new(weights, &analysed)?,
            square_weights: Weights::new(square_weights, &analysed)?,
            analysed,
            basis,
            patterns,
            linear,
            logistic,
            null_models,
        })
    }

    pub fn null_models(&self) -> &[NullModel] {
        &self.null_models
    }

    pub fn scan(
        &mut self,
        source: &dyn Source,
        variants: &[u32],
        progress: &Progress,
    ) -> Result<Results> {
        if source.samples() != self.samples {
            return Err(Error::Invalid(
                "the genotypes and the design have different samples".into(),
            ));
        }
        self.linear.prepare(&self.basis, &self.patterns, Precision::Coarse);
        let columns = self.basis.width() + self.null_models.len() + self.weights.columns();
        let size = reading::block_size(source, variants.len(), columns);
        let parts =
            reading::map_blocks(source, variants, size, |block| self.scan_block(block, progress))?;
        let mut results = Results::join(&parts, variants.len(), self);
        drop(parts);
        let passed = variants.iter().zip(&results.exclusions).filter(|pair| pair.1.is_none());
        let passed: Vec<u32> = passed.map(|pair| *pair.0).collect();
        for precision in [Precision::Fine, Precision::Float] {
            self.refine(source, &passed, &mut results.fits, precision, progress)?;
        }
        Ok(results)
    }

    fn scan_block(&self, mut block: Block, progress: &Progress) -> Result<Results> {
        let exclusions = self.screen.judge(&block);
        let passed: Vec<usize> = (0..block.len()).filter(|at| exclusions[*at].is_none()).collect();
        if passed.len() < block.len() {
            block = block.take(&passed);
        }
        let haploid_heterozygotes = self.screen.haploid_heterozygotes(&block);
        let block = block.select(&self.analysed);
        let traits = self.null_models.len();
        let mut fits = vec![Fit::PENDING; block.len() * traits];
        let mut rows: Vec<_> = fits.chunks_mut(traits.max(1)).collect();
        self.linear.fit(
            &block,
            &self.basis,
            &self.patterns,
            Precision::Coarse,
            &mut rows,
            progress,
        )?;
        for model in &self.logistic {
            model.fit(&block, &self.basis, &self.patterns, &mut rows, progress)?;
        }
        let has_weights = self.weights.columns() + self.square_weights.columns() > 0;
        let tallies = if has_weights { block.tallies() } else { &[] };
        let sums = self.weights.sums(&block, tallies);
        let square_sums = self.square_weights.square_sums(&block, tallies);
        progress.advance(exclusions.len())?;
        Ok(Results { exclusions, fits, haploid_heterozygotes, sums, square_sums })
    }

    /// Redoes the linear fits whose estimated rounding error was too large.
    fn refine(
        &mut self,
        source: &dyn Source,
        variants: &[u32],
        fits: &mut [Fit],
        precision: Precision,
        progress: &Progress,
    ) -> Result<()> {
        let rows = variants.iter().zip(fits.chunks_mut(self.null_models.len().max(1)));
        let pending = rows.filter(|(_, row)| row.iter().any(|fit| fit.status == Status::Pending));
        let (variants, mut rows): (Vec<u32>, Vec<_>) = pending.unzip();
        if !variants.is_empty() {
            self.linear.prepare(&self.basis, &self.patterns, precision);
        }
        let size = source.block_size();
        variants.par_chunks(size).zip(rows.par_chunks_mut(size)).try_for_each(|(variants, rows)| {
            let block = source.read(variants)?;
            self.linear.fit(
                &block.select(&self.analysed),
                &self.basis,
                &self.patterns,
                precision,
                rows,
                progress,
            )
        })
    }
}
