//! One Newton pass of logistic regression for several variants, in float32 vectors.

// The loops index several fixed-size arrays at once, and must unroll into registers.
#![allow(clippy::needless_range_loop)]

use super::dense::Matrix;
use super::multiversion;
use super::vectors::{fuse_f32, prefetch};

pub(super) const LANES: usize = 16;
/// Vectors in a chunk: its covariates stay in the first-level cache while every variant uses them.
pub(super) const VECTORS: usize = 16;
pub const CHUNK: usize = LANES * VECTORS;

type Vector = [f32; LANES];
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Strip(pub [Vector; VECTORS]);
pub(super) const ZEROS: Strip = Strip([[0.0; LANES]; VECTORS]);

/// Strips that precede the covariates in each chunk: null predictor, outcome, leverage.
const HEAD: usize = 3;

/// A null model's samples, by chunk and column.
pub struct Samples {
    width: usize,
    strips: Vec<Strip>,
}

impl Samples {
    /// `whitened` holds covariates whose weighted Gram matrix under the null model is the identity.
    pub fn new(whitened: &Matrix, predictor: &[f64], outcome: &[f64]) -> Self {
        let width = whitened.columns().next_multiple_of(4);
        let mut strips = vec![ZEROS; outcome.len().div_ceil(CHUNK) * (HEAD + width)];
        for sample in 0..outcome.len() {
            let row = whitened.row(sample);
            let head = [predictor[sample], outcome[sample], super::dense::dot(row, row)];
            let chunk = &mut strips[sample / CHUNK * (HEAD + width)..];
            for (strip, value) in chunk.iter_mut().zip(head.iter().chain(row)) {
                strip.0.as_flattened_mut()[sample % CHUNK] = *value as f32;
            }
        }
        Self { width, strips }
    }

    /// Each chunk's null predictor, outcome and covariates.
    #[inline(always)]
    pub(super) fn chunks(&self) -> impl Iterator<Item = (&Strip, &Strip, &[Strip])> {
        self.strips.chunks_exact(HEAD + self.width).map(|x| (&x[0], &x[1], &x[HEAD..]))
    }
}

/// Where one variant's fit stands. The predictor is null + Z `shift` + `beta` g.
pub struct Point<'a> {
    pub beta: f64,
    pub shift: &'a [f64],
    /// The adjusted genotype is a = g - Z `projection`.
    pub projection: &'a [f64],
    /// For Firth's penalty: the factor that brings the null leverages up to date.
    pub leverage_scale: Option<f64>,
}

/// What a pass sums, with w = mu (1 - mu).
///
/// The terms are the residual, w a, w a^2 (1/2 - mu) and, under Firth's penalty, w^2 a^3.
/// Firth's residual includes the covariates' share of the leverage.
pub struct Sums {
    /// Each term times a.
    pub with_genotype: [f64; 4],
    /// Each term times Z.
    pub with_covariates: [Vec<f64>; 4],
    /// Under Firth's penalty, the sums of w, of w a^2 times the covariates' leverage, and of
    /// w a^2 times that leverage per unit of weight.
    pub extra: [f64; 3],
}

multiversion! {
    /// Each point comes with its centred genotypes in whole chunks, NaN for whoever is left out.
    pub fn pass(samples: &Samples, points: &[(Point, &[f32])]) -> Vec<Sums> {
        let width = samples.width;
        let mut running: Vec<_> = points.iter().map(|(point, _)| Running::new(point, width)).collect();
        let mut terms = [ZEROS; 4];
        for (chunk, strips) in samples.strips.chunks_exact(HEAD + width).enumerate() {
            for ((_, all), running) in points.iter().zip(&mut running) {
                let genotypes = all[chunk * CHUNK..][..CHUNK].as_chunks().0;
                // There are too many streams of genotypes for the CPU to foresee.
                prefetch(all.get((chunk + 1) * CHUNK..(chunk + 2) * CHUNK).unwrap_or(&[]));
                if BITS == 512 {
                    running.add_chunk::<BITS, 4>(strips, genotypes, &mut terms);
                } else {
                    running.add_chunk::<BITS, 2>(strips, genotypes, &mut terms);
                }
            }
        }
        running.iter().zip(points).map(|(running, (point, _))| running.sums(point.shift.len())).collect()
    }
}

struct Running {
    beta: f32,
    leverage_scale: Option<f32>,
    /// Shift and minus projection, by covariate; empty while all are zero.
    coefficients: Vec<[f32; 2]>,
    scalars: [[f64; LANES]; 7],
    /// By covariate and term.
    vectors: Vec<[Vector; 4]>,
}

impl Running {
    fn new(point: &Point, width: usize) -> Self {
        let moved = point.shift.iter().chain(point.projection).any(|value| *value != 0.0);
        let pairs = point.shift.iter().zip(point.projection).filter(|_| moved);
        Self {
            beta: point.beta as f32,
            leverage_scale: point.leverage_scale.map(|scale| scale as f32),
            coefficients: pairs.map(|(shift, slope)| [*shift as f32, -*slope as f32]).collect(),
            scalars: [[0.0; LANES]; 7],
            vectors: vec![[[0.0; LANES]; 4]; width],
        }
    }

    /// `TILE` vectors, or covariates, are handled together to fill the registers.
    #[inline(always)]
    fn add_chunk<const BITS: usize, const TILE: usize>(
        &mut self,
        strips: &[Strip],
        genotypes: &[Vector],
        terms: &mut [Strip; 4],
    ) {
        let (head, covariates) = strips.split_at(HEAD);
        let [predictors, adjusted, ..] = terms;
        for first in (0..VECTORS).step_by(TILE) {
            let mut sums = [[[0.0; LANES]; 2]; TILE];
            for ([shift, slope], strip) in self.coefficients.iter().zip(covariates) {
                for at in 0..TILE {
                    fuse_f32::<BITS>(&mut sums[at][0], &[*shift; LANES], &strip.0[first + at]);
                    fuse_f32::<BITS>(&mut sums[at][1], &[*slope; LANES], &strip.0[first + at]);
                }
            }
            for at in 0..TILE {
                [predictors.0[first + at], adjusted.0[first + at]] = sums[at];
            }
        }
        if let Some(scale) = self.leverage_scale {
            self.fill_terms::<BITS, true>(head, genotypes, scale, terms);
            self.add_products::<BITS, TILE, 0, 2>(covariates, terms);
            self.add_products::<BITS, TILE, 2, 2>(covariates, terms);
        } else {
            self.fill_terms::<BITS, false>(head, genotypes, 0.0, terms);
            self.add_products::<BITS, TILE, 0, 3>(covariates, terms);
        }
    }

    /// `COUNT` terms, from the `FIRST`, times every covariate.
    #[inline(always)]
    fn add_products<
        const BITS: usize,
        const TILE: usize,
        const FIRST: usize,
        const COUNT: usize,
    >(
        &mut self,
        covariates: &[Strip],
        terms: &[Strip; 4],
    ) {
        let tiles = self.vectors.as_chunks_mut::<TILE>().0.iter_mut();
        for (totals, strips) in tiles.zip(covariates.as_chunks::<TILE>().0) {
            let mut sums = [[[0.0; LANES]; COUNT]; TILE];
            for at in 0..TILE {
                sums[at] = std::array::from_fn(|term| totals[at][FIRST + term]);
            }
            for vector in 0..VECTORS {
                for term in 0..COUNT {
                    for at in 0..TILE {
                        let pair = (&terms[FIRST + term].0[vector], &strips[at].0[vector]);
                        fuse_f32::<BITS>(&mut sums[at][term], pair.0, pair.1);
                    }
                }
            }
            for at in 0..TILE {
                (0..COUNT).for_each(|term| totals[at][FIRST + term] = sums[at][term]);
            }
        }
    }

    /// Turns Z `shift` and -Z `projection`, held in the first two strips, into the terms.
    #[inline(always)]
    fn fill_terms<const BITS: usize, const FIRTH: bool>(
        &mut self,
        head: &[Strip],
        genotypes: &[Vector],
        scale: f32,
        terms: &mut [Strip; 4],
    ) {
        let genotypes = &genotypes.as_flattened()[..CHUNK];
        let [null, outcome, leverages] = [0, 1, 2].map(|strip| head[strip].0.as_flattened());
        let [first, second, third, fourth] =
            terms.each_mut().map(|strip| strip.0.as_flattened_mut());
        let mut others = [ZEROS; 4];
        let [adjusted, weights, shares, loads] =
            others.each_mut().map(|strip| strip.0.as_flattened_mut());
        // As one loop, the chain of dependent instructions would be too long to overlap.
        for i in 0..CHUNK {
            let g = if genotypes[i].is_nan() { 0.0 } else { genotypes[i] };
            adjusted[i] = g + second[i];
            second[i] = exp(-self.beta.mul_add(g, null[i] + first[i]));
        }
        for i in 0..CHUNK {
            let (present, a, odds_against) = (!genotypes[i].is_nan(), adjusted[i], second[i]);
            let mu = 1.0 / (1.0 + odds_against);
            let w = if present { mu * odds_against * mu } else { 0.0 };
            first[i] = if present { outcome[i] - mu } else { 0.0 };
            second[i] = w * a;
            third[i] = w * a * a * (0.5 - mu);
            if FIRTH {
                let leverage = scale * w * leverages[i];
                first[i] += leverage * (0.5 - mu);
                fourth[i] = w * a * a * w * a;
                (weights[i], shares[i]) = (w, w * a * leverage);
                loads[i] = a * leverage;
            }
        }
        let ones = Strip([[1.0; LANES]; VECTORS]);
        let [adjusted, weights, shares, loads] = &others;
        let [first, second, third, fourth] = &*terms;
        // The four terms, and then the three of `Sums::extra`. The first of those sums the weights.
        let products = [first, second, third, fourth, &ones, shares, loads];
        for index in 0..if FIRTH { 7 } else { 3 } {
            let factor = if index == 4 { weights } else { adjusted };
            let mut sum = [0.0; LANES];
            for vector in 0..VECTORS {
                fuse_f32::<BITS>(&mut sum, &products[index].0[vector], &factor.0[vector]);
            }
            for lane in 0..LANES {
                self.scalars[index][lane] += f64::from(sum[lane]);
            }
        }
    }

    fn sums(&self, covariates: usize) -> Sums {
        let [a, b, c, d, extra @ ..] = self.scalars.map(|lanes| lanes.iter().sum());
        let with_covariates = std::array::from_fn(|term| {
            let totals = self.vectors[..covariates].iter();
            totals.map(|terms| terms[term].iter().copied().map(f64::from).sum()).collect()
        });
        Sums { with_genotype: [a, b, c, d], with_covariates, extra }
    }
}

/// e^x as 2^k e^r with |r| <= ln(2) / 2, without branches so that it vectorises.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    const ROUNDER: f32 = 12_582_912.0;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    let x = x.clamp(-40.0, 40.0);
    let rounded = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let k = rounded - ROUNDER;
    let r = k.mul_add(-LN_2_LOW, k.mul_add(-LN_2_HIGH, x));
    let mut series = 1.0f32 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(r, coefficient);
    }
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_is_good_to_float32() {
        for step in -4000..=4000 {
            let x = step as f32 / 100.0;
            assert!((f64::from(super::exp(x)) / f64::from(x).exp() - 1.0).abs() < 3e-7, "{x}");
        }
    }
}
