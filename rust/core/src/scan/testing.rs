//! Small scans, and the textbook algebra that the tests compare them with.

use rand::RngExt;

use super::{Design, Filters, Fit, Results, Scanner};
use crate::Progress;
use crate::testing::InMemory;

/// Everything is by column, with NaN for a missing value.
#[derive(Default)]
pub struct Study {
    pub genotypes: Vec<Vec<f64>>,
    pub covariates: Vec<Vec<f64>>,
    pub traits: Vec<Vec<f64>>,
    pub binary: bool,
    pub offsets: Vec<Vec<f64>>,
    pub weights: Vec<Vec<f64>>,
    pub filters: Filters,
}

/// The samples that have everything one fit needs.
pub struct CompleteCases {
    pub samples: Vec<usize>,
    /// For each: 1, the covariates, and last the genotype.
    pub design: Vec<Vec<f64>>,
    pub outcome: Vec<f64>,
}

impl Study {
    pub fn scan(&self) -> Results {
        fn slices(columns: &[Vec<f64>]) -> Vec<&[f64]> {
            columns.iter().map(Vec::as_slice).collect()
        }
        let samples = self.genotypes[0].len();
        let design = Design {
            kept: &vec![true; samples],
            founders: &vec![true; samples],
            haploid: &vec![false; samples],
            covariates: slices(&self.covariates),
            traits: slices(&self.traits),
            binary: &vec![self.binary; self.traits.len()],
            rare_only: &[],
            without_p: &[],
            offsets: slices(&self.offsets),
            weights: slices(&self.weights),
            square_weights: slices(&self.weights),
            filters: self.filters,
        };
        let variants: Vec<u32> = (0..self.genotypes.len() as u32).collect();
        let progress = Progress::default();
        let mut scanner = Scanner::new(&design, &progress).unwrap();
        scanner.scan(&InMemory(&self.genotypes), &variants, &progress).unwrap()
    }

    /// Every fit of the scan, with the samples that it should have used.
    pub fn fits(&self) -> Vec<(Fit, CompleteCases)> {
        let cases = self.genotypes.iter().flat_map(|genotypes| {
            self.traits.iter().map(|values| self.complete_cases(genotypes, values))
        });
        let fits = self.scan().fits;
        assert_eq!(fits.len(), self.genotypes.len() * self.traits.len());
        fits.into_iter().zip(cases).collect()
    }

    fn complete_cases(&self, genotypes: &[f64], values: &[f64]) -> CompleteCases {
        let row = |sample: &usize| -> Vec<f64> {
            let covariates = self.covariates.iter().map(|column| column[*sample]);
            [1.0].into_iter().chain(covariates).chain([genotypes[*sample]]).collect()
        };
        let is_complete =
            |sample: &usize| !values[*sample].is_nan() && !row(sample).iter().any(|x| x.is_nan());
        let samples: Vec<usize> = (0..values.len()).filter(is_complete).collect();
        CompleteCases {
            design: samples.iter().map(row).collect(),
            outcome: samples.iter().map(|sample| values[*sample]).collect(),
            samples,
        }
    }
}

impl CompleteCases {
    /// (X'WX)^-1, by Gauss-Jordan elimination.
    pub fn inverse_information(&self, weights: &[f64]) -> Vec<Vec<f64>> {
        let size = self.design[0].len();
        let entry = |i: usize, j: usize| match j.checked_sub(size) {
            None => self.design.iter().zip(weights).map(|(x, w)| w * x[i] * x[j]).sum(),
            Some(j) => f64::from(i == j),
        };
        let mut rows: Vec<Vec<f64>> =
            (0..size).map(|i| (0..2 * size).map(|j| entry(i, j)).collect()).collect();
        for at in 0..size {
            let pivot: Vec<f64> = rows[at].iter().map(|value| value / rows[at][at]).collect();
            for row in &mut rows {
                let multiple = row[at];
                row.iter_mut().zip(&pivot).for_each(|(value, step)| *value -= multiple * step);
            }
            rows[at] = pivot;
        }
        rows.into_iter().map(|row| row[size..].to_vec()).collect()
    }

    /// X'y.
    pub fn cross(&self, y: &[f64]) -> Vec<f64> {
        let entry = |j: usize| self.design.iter().zip(y).map(|(x, y)| x[j] * y).sum();
        (0..self.design[0].len()).map(entry).collect()
    }
}

pub fn times(rows: &[Vec<f64>], vector: &[f64]) -> Vec<f64> {
    rows.iter().map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum()).collect()
}

/// Values from -1 to 1, of which about the share `missing` are NaN.
pub fn noise(rng: &mut impl RngExt, samples: usize, missing: f64) -> Vec<f64> {
    let draw = |_| if rng.random_bool(missing) { f64::NAN } else { rng.random_range(-1.0..1.0) };
    (0..samples).map(draw).collect()
}

/// Six variants. The first three have every genotype, and the rest lack a tenth.
pub fn genotypes(rng: &mut impl RngExt, samples: usize, dosages: bool) -> Vec<Vec<f64>> {
    let mut rows = crate::testing::random_block(rng, 6, samples, dosages).1;
    rows[..3].iter_mut().flatten().filter(|g| g.is_nan()).for_each(|g| *g = 0.0);
    rows
}
