//! Standardised genotypes Z, with the products Z'X and Z W.
//!
//! The calls are held twice, by variant and by sample, so the scan's integer kernel does both.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::Piece;
use super::factor::{Factor, ROWS};
use crate::genotypes::{Block, Row};
use crate::{Progress, Result};

pub struct GenotypeMatrix {
    by_variant: Vec<Block>,
    pub(super) by_sample: Vec<Block>,
    means: Vec<f64>,
    /// One over sqrt(2 p q), or zero for a monomorphic variant.
    scales: Vec<f64>,
}

impl GenotypeMatrix {
    /// With `fill`, which the products need, a missing call is drawn from its variant's frequency.
    pub fn new(pieces: &[Piece], samples: usize, fill: bool, progress: &Progress) -> Result<Self> {
        let mut by_variant = Vec::new();
        for piece in pieces {
            let (subset, first) = (piece.as_subset(), by_variant.len());
            let read = |(index, variants): (usize, &[u32])| {
                let mut block = piece.read(variants, subset.as_ref())?;
                if fill {
                    block.draw_missing(&mut Xoshiro256PlusPlus::seed_from_u64(
                        (first + index) as u64,
                    ));
                }
                progress.advance(variants.len()).map(|()| block)
            };
            let blocks = piece.variants.par_chunks(ROWS).enumerate().map(read);
            by_variant.extend(blocks.collect::<Result<Vec<_>>>()?);
        }
        let rows: Vec<Row> = by_variant.iter().flat_map(Block::rows).collect();
        let transpose = |index: usize| {
            progress.check()?;
            Ok(Block::transposed(&rows, index * ROWS..samples.min((index + 1) * ROWS)))
        };
        let by_sample = (0..samples.div_ceil(ROWS)).into_par_iter().map(transpose);
        let by_sample = by_sample.collect::<Result<_>>()?;
        let means: Vec<f64> = rows.par_iter().map(|row| row.tally().mean()).collect();
        let scale = |mean: &f64| match mean * (1.0 - mean / 2.0) {
            variance if variance > 0.0 => 1.0 / variance.sqrt(),
            _ => 0.0,
        };
        Ok(Self { scales: means.iter().map(scale).collect(), by_variant, by_sample, means })
    }

    pub fn samples(&self) -> usize {
        self.by_sample.iter().map(Block::len).sum()
    }

    pub fn variants(&self) -> usize {
        self.means.len()
    }

    /// Each variant's sum of squares.
    pub fn squares(&self) -> Vec<f64> {
        let tallies = self.by_variant.iter().flat_map(Block::tallies);
        tallies.zip(&self.scales).map(|(tally, scale)| tally.spread() * scale * scale).collect()
    }

    /// Z'X, where X is samples by `columns`. Both are in row-major order.
    pub fn over_samples(&self, x: &[f32], columns: usize, progress: &Progress) -> Result<Vec<f32>> {
        let factor = Factor::new(x, columns, |_| 1.0, |_| 1.0);
        factor.times(&self.by_variant, |at| (self.means[at], self.scales[at]), progress)
    }

    /// Z W, where W is variants by `columns`.
    pub fn over_variants(
        &self,
        w: &[f32],
        columns: usize,
        progress: &Progress,
    ) -> Result<Vec<f32>> {
        let factor = Factor::new(w, columns, |at| self.scales[at], |at| self.means[at]);
        factor.times(&self.by_sample, |_| (1.0, 1.0), progress)
    }
}
