//! g'[Q | r] over each pattern's samples, at three levels of precision.
//!
//! Columns are the basis without its intercept, then the pattern's outcomes.

use std::cell::OnceCell;
use std::ops::Range;

use super::Outcomes;
use crate::genotypes::{Block, Subset, Tally};
use crate::kernel::dense::add_scaled;
use crate::kernel::{Limbs, Products, Simd, round_row};
use crate::scan::basis::Basis;
use crate::scan::pattern::Pattern;

#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    /// As few limbs for each covariate as a typical variant needs. Covariates enter a fit only
    /// through the small share of g'g that they explain, so they need fewer than a trait.
    Coarse,
    /// Four limbs for every column.
    Fine,
    Float,
}

const FULL_DEPTH: usize = 4;
/// The relative error in g'g that coarse covariates may cause for a variant unrelated to them.
const COARSE_ERROR: f64 = 3e-8;

/// How one pattern gets its sums. Integer sums are the same either way.
struct Route {
    /// Where its outcomes start in the shared limbs, if it subtracts the unobserved from those.
    shared_start: Option<usize>,
    /// Over the unobserved if it subtracts, and otherwise over the observed.
    limbs: Limbs,
    units: Vec<f64>,
    /// The sum of each quantised column over the observed.
    totals: Vec<f64>,
}

pub struct Quantised {
    shared: Limbs,
    routes: Vec<Option<Route>>,
}

impl Quantised {
    /// `largest` has the greatest size in each column of the basis but the first.
    pub(super) fn new(
        basis: &Basis,
        largest: &[f64],
        patterns: &[Pattern],
        outcomes: &Outcomes,
        precision: Precision,
    ) -> Self {
        let (samples, covariates) = (basis.rows.rows(), basis.width() - 1);
        let depth = |most: &f64| {
            let error =
                |depth| Limbs::unit(*most, depth) * (covariates as f64).sqrt() / samples as f64;
            let enough =
                |depth: &usize| precision == Precision::Coarse && error(*depth) < COARSE_ERROR;
            (2..FULL_DEPTH).find(enough).unwrap_or(FULL_DEPTH)
        };
        let depths: Vec<usize> = largest.iter().map(depth).collect();
        let units_with = |members: &[usize]| -> Vec<f64> {
            let of_outcomes =
                members.iter().map(|at| Limbs::unit(outcomes.list[*at].largest, FULL_DEPTH));
            largest
                .iter()
                .zip(&depths)
                .map(|(most, depth)| Limbs::unit(*most, *depth))
                .chain(of_outcomes)
                .collect()
        };
        let quantise = |rows: &[u32], members: &[usize]| {
            let scales: Vec<f64> = units_with(members).iter().map(|unit| 1.0 / unit).collect();
            let depths = [&depths[..], &vec![FULL_DEPTH; members.len()]].concat();
            Limbs::new(rows.len(), &depths, |at, integers| {
                let (sample, key) = (rows[at] as usize, rows[at].wrapping_mul(1021));
                round_row(&basis.rows.row(sample)[1..], &scales, key, integers);
                // Every outcome has the same key, so that none depends on its place in the scan.
                let (residuals, rounded) =
                    (outcomes.residuals.row(sample), &mut integers[covariates..]);
                for ((integer, member), scale) in
                    rounded.iter_mut().zip(members).zip(&scales[covariates..])
                {
                    *integer = Limbs::round(residuals[*member] * scale, key);
                }
            })
        };

        let could_subtract =
            |pattern: &Pattern| pattern.is_mostly_observed() && !pattern.quantitative.is_empty();
        let sharing = patterns.iter().filter(|pattern| could_subtract(pattern)).count() > 1;
        let subtracts = |pattern: &Pattern| sharing && could_subtract(pattern);
        let with_ranges = || patterns.iter().zip(&outcomes.ranges);
        let shared_members = with_ranges().filter(|pair| subtracts(pair.0));
        let shared_members: Vec<usize> = shared_members.flat_map(|pair| pair.1.clone()).collect();
        let everyone: Vec<u32> = (0..if sharing { samples as u32 } else { 0 }).collect();
        let shared = quantise(&everyone, &shared_members);

        let route = |(pattern, range): (&Pattern, &Range<usize>)| {
            let members: Vec<usize> = range.clone().collect();
            let first = members.first()?;
            let shared_start = shared_members.binary_search(first).ok().map(|at| covariates + at);
            let (limbs, sums) = if let Some(start) = shared_start {
                let limbs = quantise(pattern.unobserved.indices(), &[]);
                let of_basis = shared.totals().iter().zip(limbs.totals()).map(|(a, b)| a - b);
                let of_outcomes = &shared.totals()[start..][..members.len()];
                let sums = of_basis.chain(of_outcomes.iter().copied()).collect();
                (limbs, sums)
            } else {
                let limbs = quantise(pattern.observed.indices(), &members);
                let sums = limbs.totals().to_vec();
                (limbs, sums)
            };
            let units = units_with(&members);
            let totals = sums.iter().zip(&units).map(|(sum, unit)| *sum as f64 * unit).collect();
            Some(Route { shared_start, limbs, units, totals })
        };
        let routes = with_ranges().map(route).collect();
        Self { shared, routes }
    }
}

/// The work on one block that its patterns share.
pub struct Multiplier<'a> {
    block: &'a Block,
    basis: &'a Basis,
    outcomes: &'a Outcomes,
    quantised: Option<&'a Quantised>,
    /// What a missing genotype counts as: the whole number nearest the mean, which adds least error.
    fills: Vec<u32>,
    shared: OnceCell<Products>,
}

impl<'a> Multiplier<'a> {
    pub(super) fn new(
        block: &'a Block,
        basis: &'a Basis,
        outcomes: &'a Outcomes,
        quantised: Option<&'a Quantised>,
    ) -> Self {
        let fills = block
            .rows()
            .zip(block.tallies())
            .map(|(row, tally)| tally.mean().round() as u32 * row.unit())
            .collect();
        Self { block, basis, outcomes, quantised, fills, shared: OnceCell::new() }
    }

    pub fn over(&'a self, index: usize, pattern: &'a Pattern) -> PatternProducts<'a> {
        let route = self.quantised.and_then(|quantised| quantised.routes[index].as_ref());
        let subtracts = route.is_some_and(|route| route.shared_start.is_some());
        let part =
            self.block.select(if subtracts { &pattern.unobserved } else { &pattern.observed });
        let mut tallies = part.tallies().to_vec();
        if subtracts {
            tallies
                .iter_mut()
                .zip(self.block.tallies())
                .for_each(|(part, all)| *part = all.without(part));
        }
        let multiply = |block, limbs| Products::new(Simd::selected(), block, &self.fills, limbs);
        let sums = match route.zip(self.quantised) {
            Some((route, quantised)) => {
                let shared = subtracts
                    .then(|| self.shared.get_or_init(|| multiply(self.block, &quantised.shared)));
                Sums::Integer { route, direct: multiply(&part, &route.limbs), shared }
            }
            None => Sums::Float {
                observed: &pattern.observed,
                first: self.outcomes.ranges[index].start,
            },
        };
        PatternProducts { multiplier: self, tallies, sums }
    }
}

enum Sums<'a> {
    Integer { route: &'a Route, direct: Products, shared: Option<&'a Products> },
    Float { observed: &'a Subset, first: usize },
}

pub struct PatternProducts<'a> {
    multiplier: &'a Multiplier<'a>,
    tallies: Vec<Tally>,
    sums: Sums<'a>,
}

/// How far the centred products can be trusted.
pub struct Rounding<'a> {
    /// Each column's unit; empty in float64.
    pub units: &'a [f64],
    /// The variance of a product's error, in squared units.
    pub variance: f64,
}

impl PatternProducts<'_> {
    pub fn tallies(&self) -> &[Tally] {
        &self.tallies
    }

    /// Sums (g - mean) x column over the observed samples that have a call.
    ///
    /// `uncalled` holds each column's sum over the `gaps` observed samples that have none.
    pub fn centred(
        &self,
        variant: usize,
        uncalled: &[f64],
        gaps: usize,
        out: &mut [f64],
    ) -> Rounding<'_> {
        let Multiplier { block, basis, outcomes, fills, .. } = self.multiplier;
        let mean = self.tallies[variant].mean();
        match self.sums {
            Sums::Integer { route, .. } => {
                self.raw(variant, out);
                add_scaled(out, -mean, &route.totals);
                let offset = f64::from(fills[variant] / block.row(variant).unit()) - mean;
                add_scaled(out, -offset, uncalled);
                let squares = self.tallies[variant].spread() + offset * offset * gaps as f64;
                Rounding { units: &route.units, variance: squares / 6.0 }
            }
            Sums::Float { observed, first } => {
                out.fill(0.0);
                let (covariates, with_outcomes) = out.split_at_mut(basis.width() - 1);
                let genotypes = block.row(variant).to_floats();
                for sample in observed.indices().iter().map(|sample| *sample as usize) {
                    if !genotypes[sample].is_nan() {
                        add_scaled(
                            covariates,
                            genotypes[sample] - mean,
                            &basis.rows.row(sample)[1..],
                        );
                        add_scaled(
                            with_outcomes,
                            genotypes[sample] - mean,
                            &outcomes.residuals.row(sample)[first..],
                        );
                    }
                }
                Rounding { units: &[], variance: 0.0 }
            }
        }
    }

    /// Sums genotype x quantised column over the observed, with missing calls filled.
    fn raw(&self, variant: usize, out: &mut [f64]) {
        let Sums::Integer { route, direct, shared } = &self.sums else { return };
        let covariates = self.multiplier.basis.width() - 1;
        let per_allele = 1.0 / f64::from(self.multiplier.block.row(variant).unit());
        if let Some((all, start)) = shared.zip(route.shared_start) {
            let (with_covariates, with_outcomes) = out.split_at_mut(covariates);
            all.write(variant, 0, Some(direct), with_covariates);
            all.write(variant, start, None, with_outcomes);
        } else {
            direct.write(variant, 0, None, out);
        }
        out.iter_mut().zip(&route.units).for_each(|(sum, unit)| *sum = *sum * per_allele * unit);
    }
}
