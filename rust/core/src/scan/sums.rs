//! Weighted sums of c and of c^2, where c is a genotype less its variant's mean, or 0 if missing.
//!
//! The weights are rounded to integers once and the sums are exact for those, so centring cancels
//! nothing but the rounded weights themselves.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::genotypes::{Block, Row, Subset, Tally};
use crate::kernel::dense::{Matrix, add_scaled, dot};
use crate::kernel::{Limbs, Products, Simd, multiversion};
use crate::{Error, Result};

/// Three limbs serve if they give a unit under this share of the column's root mean square.
const RESOLUTION: f64 = 1e-6;

/// Columns of weights, ready for blocks of the analysed samples.
pub struct Weights {
    groups: Vec<Group>,
    columns: usize,
}

/// Columns that are zero outside the same samples, which alone are multiplied.
struct Group {
    support: Subset,
    /// How many the support was chosen from.
    samples: usize,
    /// Each one's place among all the columns.
    places: Vec<usize>,
    units: Vec<f64>,
    limbs: Limbs,
    /// The rounded weights by sample, the same by column, and each column's sum.
    by_sample: Matrix,
    by_column: Matrix,
    totals: Vec<f64>,
}

impl Weights {
    /// NaN counts as 0.
    pub fn new(columns: &[&[f64]], analysed: &Subset) -> Result<Self> {
        let known = |weight: f64| if weight.is_nan() { 0.0 } else { weight };
        let pick = |column: &&[f64]| analysed.pick(column).into_iter().map(known).collect();
        let columns: Vec<Vec<f64>> = columns.iter().map(pick).collect();
        if columns.iter().flatten().any(|weight| weight.is_infinite()) {
            return Err(Error::Invalid("a weight is infinite".into()));
        }
        let group = |(support, places)| Group::new(Subset::new(support), places, &columns);
        let groups = supports(&columns).into_iter().map(group).collect();
        Ok(Self { groups, columns: columns.len() })
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The sum of w c, by column and then by variant.
    pub fn sums(&self, block: &Block, tallies: &[Tally]) -> Vec<Vec<f64>> {
        self.collect(block, tallies, Group::sums)
    }

    /// The sum of w c^2, by column and then by variant.
    pub fn square_sums(&self, block: &Block, tallies: &[Tally]) -> Vec<Vec<f64>> {
        self.collect(block, tallies, Group::square_sums)
    }

    fn collect(
        &self,
        block: &Block,
        tallies: &[Tally],
        sum: impl Fn(&Group, &Block, &[Tally]) -> Matrix,
    ) -> Vec<Vec<f64>> {
        let mut columns = vec![Vec::new(); self.columns];
        for group in &self.groups {
            let sums = sum(group, &block.select(&group.support), tallies);
            for (at, (place, unit)) in group.places.iter().zip(&group.units).enumerate() {
                columns[*place] =
                    (0..block.len()).map(|variant| sums.row(variant)[at] * unit).collect();
            }
        }
        columns
    }
}

/// The samples to multiply, each choice with the columns that use it.
fn supports(columns: &[Vec<f64>]) -> BTreeMap<Vec<bool>, Vec<usize>> {
    let mut exact = BTreeMap::<Vec<bool>, Vec<usize>>::new();
    for (place, column) in columns.iter().enumerate() {
        exact.entry(column.iter().map(|weight| *weight != 0.0).collect()).or_default().push(place);
    }
    let zeros = |support: &[bool]| support.iter().filter(|flag| !**flag).count();
    // Gathering samples from a block costs about as much as multiplying it by one column.
    let worth_gathering = |support: &Vec<bool>, places: &mut Vec<usize>| {
        zeros(support) * places.len() > support.len()
    };
    let mut groups: BTreeMap<_, _> = exact.extract_if(.., worth_gathering).collect();
    for (support, places) in exact {
        let covers = |wider: &&Vec<bool>| wider.iter().zip(&support).all(|(a, b)| a >= b);
        let narrowest = groups.keys().filter(covers).max_by_key(|wider| zeros(wider));
        let host = narrowest.cloned().unwrap_or_else(|| vec![true; support.len()]);
        groups.entry(host).or_default().extend(places);
    }
    groups
}

/// How many limbs a column needs, and the value of its unit.
fn precision(column: &[f64]) -> (usize, f64) {
    let largest = column.iter().fold(0.0, |most, weight| weight.abs().max(most));
    let nonzero = column.iter().filter(|weight| **weight != 0.0).count();
    let typical = (dot(column, column) / nonzero.max(1) as f64).sqrt();
    let depth = if Limbs::unit(largest, 3) <= RESOLUTION * typical { 3 } else { 4 };
    (depth, Limbs::unit(largest, depth))
}

/// The methods take a block of the support's samples and the tallies of all samples. They return a
/// row for each variant, in the columns' units.
impl Group {
    fn new(support: Subset, places: Vec<usize>, columns: &[Vec<f64>]) -> Self {
        let (depths, units): (Vec<_>, Vec<_>) =
            places.iter().map(|place| precision(&columns[*place])).unzip();
        let by_sample = Matrix::from_rows(support.len(), places.len(), |at, row| {
            let sample = support.indices()[at];
            for ((rounded, place), unit) in row.iter_mut().zip(&places).zip(&units) {
                *rounded = Limbs::round(columns[*place][sample as usize] / unit, sample).into();
            }
        });
        let limbs = Limbs::new(support.len(), &depths, |at, integers| {
            integers.iter_mut().zip(by_sample.row(at)).for_each(|(to, from)| *to = *from as i32);
        });
        let by_column = by_sample.transposed();
        let totals = (0..places.len()).map(|column| by_column.row(column).iter().sum()).collect();
        Self {
            support,
            samples: columns[0].len(),
            places,
            units,
            limbs,
            by_sample,
            by_column,
            totals,
        }
    }

    fn sums(&self, block: &Block, tallies: &[Tally]) -> Matrix {
        let products = Products::new(Simd::selected(), block, &vec![0; block.len()], &self.limbs);
        let mut sums = Matrix::zeros(block.len(), self.places.len());
        for (variant, (row, tally)) in block.rows().zip(tallies).enumerate() {
            let out = sums.row_mut(variant);
            self.over_called(&row, tally, out);
            let mean = tally.centre();
            for (column, sum) in out.iter_mut().enumerate() {
                *sum = products.get(variant, column, None) / f64::from(row.unit()) - mean * *sum;
            }
        }
        sums
    }

    /// Each variant's own values choose its route, so that its neighbours cannot change its bits.
    fn square_sums(&self, block: &Block, tallies: &[Tally]) -> Matrix {
        let mut sums = Matrix::zeros(block.len(), self.places.len());
        let (whole, fractional): (Vec<usize>, Vec<usize>) =
            (0..block.len()).partition(|variant| block.row(*variant).unit() == 1);

        // A dosage's square has too many bits for the integer kernel.
        let mut squares = Vec::new();
        for variant in fractional {
            let mean = tallies[variant].centre();
            if let Row::List(list) = block.row(variant) {
                let common = centred_square(list.common_dosage(), mean);
                let out = sums.row_mut(variant);
                add_scaled(out, common, &self.totals);
                for (sample, dosage) in list.dosages() {
                    let row = self.by_sample.row(sample as usize);
                    add_scaled(out, centred_square(dosage, mean) - common, row);
                }
                continue;
            }
            squares.resize(block.samples(), 0.0);
            write_squares(&block.row(variant), mean, &mut squares);
            for (column, sum) in sums.row_mut(variant).iter_mut().enumerate() {
                *sum = dot(&squares, self.by_column.row(column));
            }
        }

        let taken = if whole.len() == block.len() {
            Cow::Borrowed(block)
        } else {
            Cow::Owned(block.take(&whole))
        };
        let calls = taken.calls();
        let alleles = Products::new(Simd::selected(), &calls, &vec![0; calls.len()], &self.limbs);
        let heterozygotes = Products::heterozygotes(Simd::selected(), &calls, &self.limbs);
        for (at, variant) in whole.into_iter().enumerate() {
            let out = sums.row_mut(variant);
            self.over_called(&calls.row(at), &tallies[variant], out);
            let mean = tallies[variant].centre();
            for (column, sum) in out.iter_mut().enumerate() {
                // The weight of the samples with each count of ALT alleles.
                let one = heterozygotes.get(at, column, None);
                let two = (alleles.get(at, column, None) - one) / 2.0;
                let none = *sum - one - two;
                let square = |count: f64| (count - mean) * (count - mean);
                *sum = none * square(0.0) + one * square(1.0) + two * square(2.0);
            }
        }
        sums
    }

    /// Writes each column's sum over the samples that have a call.
    fn over_called(&self, row: &Row, tally: &Tally, out: &mut [f64]) {
        out.copy_from_slice(&self.totals);
        if (tally.called as usize) < self.samples {
            subtract_rows(&self.by_sample, &row.missing(), out);
        }
    }
}

multiversion! {
    fn subtract_rows(matrix: &Matrix, rows: &[u32], out: &mut [f64]) {
        rows.iter().for_each(|row| add_scaled(out, -1.0, matrix.row(*row as usize)));
    }
}

multiversion! {
    fn write_squares(row: &Row, mean: f64, squares: &mut [f64]) {
        row.write(squares, |g| centred_square(g, mean));
    }
}

#[inline(always)]
fn centred_square(g: f64, mean: f64) -> f64 {
    if g.is_nan() { 0.0 } else { (g - mean) * (g - mean) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;
    use crate::scan::Filters;
    use crate::scan::testing::Study;
    use crate::testing::{random_block, seeded};

    fn weights_of(columns: &[Vec<f64>]) -> Weights {
        let everyone = Subset::new(vec![true; columns[0].len()]);
        Weights::new(&columns.iter().map(Vec::as_slice).collect::<Vec<_>>(), &everyone).unwrap()
    }

    /// Dense columns, columns on one support and on part of it, an outlier, and zeros.
    fn random_columns(rng: &mut impl RngExt, samples: usize) -> Vec<Vec<f64>> {
        let ranks: Vec<f64> = (0..samples).map(|_| rng.random()).collect();
        let mut column = |share: f64| -> Vec<f64> {
            let scale = 10f64.powi(rng.random_range(-9..9));
            let weight = |rank: &f64| f64::from(*rank < share) * rng.random_range(-0.5..1.0);
            ranks.iter().map(weight).map(|weight| scale * weight).collect()
        };
        let mut columns = [1.0, 0.2, 0.2, 0.1, 0.2, 0.9, 0.0, 1.0].map(&mut column).to_vec();
        columns[0][0] *= 1e3;
        columns
    }

    proptest! {
        #![proptest_config(seeded(32))]

        #[test]
        fn sums_match_float64(seed: u64, samples in 1usize..4000, dosages: bool) {
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
            let mut rows = random_block(&mut rng, 3, samples, dosages).1;
            rows.extend(random_block(&mut rng, 2, samples, false).1);
            rows.push(rows[4].iter().map(|g| if g.is_nan() { 2.0 } else { *g }).collect());
            rows.extend([vec![2.0; samples], vec![f64::NAN; samples]]);
            let block = Block::from_floats(&rows.concat(), rows.len(), samples).unwrap();
            let columns = random_columns(&mut rng, samples);
            let weights = weights_of(&columns);
            for (power, method) in (1..).zip([Weights::sums, Weights::square_sums]) {
                let together = method(&weights, &block, block.tallies());
                for (variant, row) in rows.iter().enumerate() {
                    let called = || row.iter().filter(|g| !g.is_nan());
                    let mean = called().sum::<f64>() / called().count() as f64;
                    let term = |g: &f64| if g.is_nan() { 0.0 } else { (g - mean).powi(power) };
                    let terms: Vec<f64> = row.iter().map(term).collect();
                    let single = Block::from_floats(row, 1, samples).unwrap();
                    let alone = method(&weights, &single, single.tallies());
                    for (at, column) in columns.iter().enumerate() {
                        let exact: f64 = column.iter().zip(&terms).map(|(w, c)| w * c).sum();
                        let scale = (dot(column, column) * dot(&terms, &terms) / samples as f64).sqrt();
                        prop_assert!((together[at][variant] - exact).abs() <= 1e-6 * scale);
                        prop_assert_eq!(together[at][variant].to_bits(), alone[at][0].to_bits());
                    }
                }
            }
        }
    }

    #[test]
    fn a_scan_sums_over_the_analysed_samples_of_the_variants_that_pass() {
        let study = Study {
            genotypes: vec![vec![0.0; 5], vec![0.0, 1.0, 2.0, f64::NAN, 2.0]],
            covariates: vec![vec![1.0, 2.0, 4.0, 8.0, f64::NAN]],
            weights: vec![vec![3.0, 5.0, 7.0, 11.0, 13.0], vec![f64::NAN, 1.0, 2.0, 1.0, 1.0]],
            filters: Filters { mac: Some(1.0), ..Filters::default() },
            ..Study::default()
        };
        let results = study.scan();
        assert_eq!(format!("{:.4?}", results.sums), "[[4.0000], [2.0000]]");
        assert_eq!(format!("{:.4?}", results.square_sums), "[[10.0000], [2.0000]]");
    }

    #[test]
    fn sparse_columns_share_their_samples() {
        let column = |support: usize| (0..10).map(|at| f64::from(at < support)).collect::<Vec<_>>();
        let weights = weights_of(&[2, 10, 2, 1, 9].map(column));
        let groups = weights.groups.iter().map(|group| (group.support.len(), &group.places[..]));
        assert_eq!(groups.collect::<Vec<_>>(), [(2, &[0, 2, 3][..]), (10, &[4, 1][..])]);
    }
}
