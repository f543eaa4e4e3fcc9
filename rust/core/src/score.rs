//! G W: genotypes times weights, summed over variants.

use rayon::prelude::*;

use crate::genotypes::Source;
use crate::kernel::dense::{Matrix, add_scaled};
use crate::kernel::weighted::{STRIP, Strip, Term, add_terms};
use crate::{Progress, Result};

/// Variants that one task reads.
const BLOCK: usize = 12;
/// The sums are too many for the cache, so each visit to them adds at least this many calls.
const LEAST_CALLS: usize = 32 * BLOCK;

/// How a variant's genotypes enter the sum. A missing genotype always takes the mean.
#[derive(Clone, Copy)]
pub enum Coding {
    Counts,
    /// Mean 0 and variance 1 over all samples, or all 0 if monomorphic.
    Standardised,
}

pub struct Scores {
    /// By column of the weights, then by sample.
    pub sums: Vec<Vec<f64>>,
    /// Each variant's mean and standard deviation.
    pub moments: Vec<(f64, f64)>,
}

/// `weights` has a row for each of `variants`.
pub fn score(
    source: &dyn Source,
    variants: &[u32],
    weights: &Matrix,
    coding: Coding,
    progress: &Progress,
) -> Result<Scores> {
    let (samples, columns) = (source.samples(), weights.columns());
    let mut strips = vec![vec![Strip::ZEROS; columns]; samples.div_ceil(STRIP)];
    let (mut moments, mut offsets) = (Vec::with_capacity(variants.len()), vec![0.0; columns]);
    let size = source.block_size().next_multiple_of(BLOCK) * rayon::current_num_threads();
    for wave in variants.chunks(if source.has_dosages() { size } else { size.max(LEAST_CALLS) }) {
        // Tallied here, a block is still in its thread's cache.
        let read = |variants| source.read(variants).inspect(|block| _ = block.tallies());
        let blocks = wave.par_chunks(BLOCK).map(read).collect::<Result<Vec<_>>>()?;
        let mut terms = Vec::new();
        let mut scaled = Vec::new();
        for (tally, row) in blocks.iter().flat_map(|block| block.tallies().iter().zip(block.rows()))
        {
            let mean = tally.centre();
            let sd = (tally.spread() / samples as f64).sqrt();
            scaled.extend_from_slice(weights.row(moments.len()));
            let weights = &mut scaled[terms.len() * columns..];
            if let Coding::Standardised = coding {
                weights
                    .iter_mut()
                    .for_each(|weight| *weight = if sd > 0.0 { *weight / sd } else { 0.0 });
                add_scaled(&mut offsets, mean, weights);
            }
            terms.push(Term::new(row, ((tally.called as usize) < samples).then_some(mean)));
            moments.push((mean, sd));
        }
        let tasks = strips.par_iter_mut().enumerate().with_min_len(8);
        tasks.for_each(|(at, sums)| add_terms(&terms, &scaled, at * STRIP, sums));
        progress.advance(wave.len())?;
    }
    let column = |at: usize| {
        let sums = strips.iter().flat_map(|strip| strip[at].0.as_flattened());
        sums.take(samples).map(|sum| sum - offsets[at]).collect()
    };
    Ok(Scores { sums: (0..columns).map(column).collect(), moments })
}
