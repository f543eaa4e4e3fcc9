//! G W: genotypes times weights, summed over variants.

use rayon::prelude::*;

use crate::genotypes::{Row, Source};
use crate::kernel::dense::{LANES, Matrix, add_scaled};
use crate::kernel::multiversion;
use crate::{Progress, Result};

/// Samples that one task takes at a time; their sums and genotypes stay in cache.
const STRIP: usize = 256;
/// Variants expanded to floats at a time.
const GROUP: usize = 16;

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
    let mut strips = vec![vec![0.0; columns * STRIP]; samples.div_ceil(STRIP)];
    let mut moments = Vec::with_capacity(variants.len());
    for wave in variants.chunks(GROUP * 4 * rayon::current_num_threads()) {
        let read = |variants| source.read(variants).map(|block| (block.tallies(), block));
        let blocks = wave.par_chunks(GROUP).map(read).collect::<Result<Vec<_>>>()?;
        let mut terms = Vec::new();
        for (tally, row) in
            blocks.iter().flat_map(|(tallies, block)| tallies.iter().zip(block.rows()))
        {
            let mean = if tally.called == 0 { 0.0 } else { tally.mean() };
            let sd = (tally.spread() / samples as f64).sqrt();
            let (centre, scale) = match coding {
                Coding::Counts => (0.0, 1.0),
                Coding::Standardised => (mean, if sd > 0.0 { 1.0 / sd } else { 0.0 }),
            };
            terms.push(Term { row, weights: weights.row(moments.len()), mean, centre, scale });
            moments.push((mean, sd));
        }
        let tasks = strips.par_iter_mut().enumerate().with_min_len(8);
        tasks.for_each(|(at, sums)| add_terms(&terms, at * STRIP, sums));
        progress.advance(wave.len())?;
    }
    let column = |at: usize| {
        strips
            .iter()
            .flat_map(|strip| &strip[at * STRIP..][..STRIP])
            .take(samples)
            .copied()
            .collect()
    };
    Ok(Scores { sums: (0..columns).map(column).collect(), moments })
}

struct Term<'a> {
    row: Row<'a>,
    weights: &'a [f64],
    mean: f64,
    centre: f64,
    scale: f64,
}

multiversion! {
    fn add_terms(terms: &[Term], first: usize, sums: &mut [f64]) {
        let mut values = [[0.0; STRIP]; GROUP];
        for terms in terms.chunks(GROUP) {
            for (term, values) in terms.iter().zip(&mut values) {
                let coded = |g: f64| (if g.is_nan() { term.mean } else { g } - term.centre) * term.scale;
                term.row.window(first, STRIP).write(values, coded);
            }
            for (column, sums) in sums.chunks_exact_mut(STRIP).enumerate() {
                for (tile, sums) in sums.as_chunks_mut::<{ 4 * LANES }>().0.iter_mut().enumerate() {
                    let mut running = *sums;
                    for (term, values) in terms.iter().zip(&values) {
                        add_scaled(&mut running, term.weights[column], &values.as_chunks::<{ 4 * LANES }>().0[tile]);
                    }
                    *sums = running;
                }
            }
        }
    }
}
