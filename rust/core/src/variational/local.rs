//! Fits of each chunk on its own. They need only scores and LD, so they cost no pass.

use std::array::from_fn;

use rayon::prelude::*;

use super::cohort::{Chunk, Cohort};
use super::columns::{Table, flatten};
use super::prior::Prior;
use super::update::{ascend, times_ld};
use crate::kernel::lanes::{LANES, Lanes};
use crate::kernel::multiversion;
use crate::kernel::tiles::{Rows, SIDE};

const ROUNDS: usize = 4;

/// The effects, markers by columns, for which Z'y is `scores`. `weights` are as in a `Fit`.
pub fn fit_chunks(cohort: &Cohort, scores: Table, weights: Table, priors: &[Prior]) -> Vec<f32> {
    by_chunk(cohort, scores.columns, |chunk, group| {
        let priors = priors.chunks(LANES).nth(group).expect("each column has a prior");
        fit_chunk(chunk, priors, &rows(chunk, scores, group), &rows(chunk, weights, group))
    })
}

/// Z'Z W within each chunk, after covariates.
pub fn linked(cohort: &Cohort, effects: Table) -> Vec<f32> {
    by_chunk(cohort, effects.columns, |chunk, group| {
        link_chunk(chunk, &rows(chunk, effects, group))
    })
}

fn rows(chunk: &Chunk, table: Table, group: usize) -> Rows {
    let own = chunk.rows_of(table);
    from_fn(|row| own.lanes(row, group))
}

fn by_chunk(
    cohort: &Cohort,
    columns: usize,
    work: impl Fn(&Chunk, usize) -> Rows + Sync,
) -> Vec<f32> {
    let values = |chunk: &Chunk| {
        let groups: Vec<Rows> = (0..columns.div_ceil(LANES)).map(|at| work(chunk, at)).collect();
        flatten(chunk.means.len(), columns, |row, group| groups[group][row])
    };
    cohort.chunks.par_iter().map(values).collect::<Vec<_>>().concat()
}

multiversion! {
    fn fit_chunk(chunk: &Chunk, priors: &[Prior], scores: &Rows, weights: &Rows) -> Rows {
        let start = [Lanes::default(); SIDE];
        ascend::<BITS>(chunk, priors, weights, &start, scores, ROUNDS)
    }
}

multiversion! {
    fn link_chunk(chunk: &Chunk, effects: &Rows) -> Rows {
        times_ld::<BITS>(chunk, effects)
    }
}
