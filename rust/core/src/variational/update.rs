//! New effects for one chunk's markers, from their scores and their LD.

use super::cohort::Chunk;
use super::prior::{Prior, Priors, Shrinkage};
use crate::kernel::lanes::Lanes;
use crate::kernel::multiversion;
use crate::kernel::tiles::{Quantised, Rows, SIDE};

/// Over a chunk's markers at each visit. They cost little, as they need only its LD.
const ROUNDS: usize = 3;
/// Markers that share each reading of the chunk's moves.
const BLOCK: usize = 4;

/// Sixteen columns.
pub(super) struct Group {
    /// By marker.
    pub weights: Vec<Lanes>,
    pub effects: Vec<Lanes>,
    pub scores: Vec<Lanes>,
    /// Q'r, by covariate.
    pub explained: Vec<Lanes>,
}

multiversion! {
    /// Moves the effects, given the parts of G'r and of r's total. Returns as `round_moves` does.
    pub(super) fn update(group: &mut Group, priors: &[Prior], chunk: &Chunk, parts: &[(&Rows, Lanes)]) -> (Quantised, Lanes) {
        let first = chunk.first;
        let scores = scores::<BITS>(group, chunk, parts);
        let (weights, effects) = (&group.weights[first..], &group.effects[first..]);
        let mut moves = ascend::<BITS>(chunk, priors, weights, effects, &scores, ROUNDS);
        let mut left = moves;
        let rounded = round_moves(chunk, &mut left);
        // The effects take the moves as they are rounded, so the residuals always agree with them.
        for marker in 0..chunk.means.len() {
            let step = moves[marker].to::<BITS>() - left[marker].to();
            moves[marker] = step.to();
            let effect = &mut group.effects[first + marker];
            *effect = (step + effect.to()).to();
            for (explained, loading) in group.explained.iter_mut().zip(chunk.loadings_of(marker)) {
                *explained = (explained.to() - step * *loading).to();
            }
        }
        let taken = times_ld::<BITS>(chunk, &moves);
        for marker in 0..chunk.means.len() {
            group.scores[first + marker] = (scores[marker].to::<BITS>() - taken[marker].to()).to();
        }
        rounded
    }
}

multiversion! {
    /// The move for each allele as a byte, and what it adds to the mean. `moves` are of the
    /// standardised markers, and keep what the bytes miss.
    pub(super) fn round_moves(chunk: &Chunk, moves: &mut Rows) -> (Quantised, Lanes) {
        let mut by_allele = [Lanes::default(); SIDE];
        for ((by_allele, step), scale) in by_allele.iter_mut().zip(&*moves).zip(&chunk.scales) {
            *by_allele = (step.to::<BITS>() * *scale).to();
        }
        let mut rounded = [Lanes::<BITS>::default(); SIDE];
        let quantised = Quantised::new(&by_allele, #[inline(always)] |marker, value| rounded[marker] = value);
        let mut centre = Lanes::<BITS>::default();
        for (marker, scale) in chunk.scales.iter().enumerate().filter(|pair| *pair.1 > 0.0) {
            centre = centre + rounded[marker] * chunk.means[marker];
            moves[marker] = (moves[marker].to() - rounded[marker] / *scale).to();
        }
        (quantised, centre.to())
    }
}

/// Z'r, after covariates.
#[inline(always)]
fn scores<const BITS: usize>(group: &Group, chunk: &Chunk, parts: &[(&Rows, Lanes)]) -> Rows {
    let mut scores: Rows = [Lanes::default(); SIDE];
    for (sums, total) in parts {
        for ((score, sum), mean) in scores.iter_mut().zip(*sums).zip(&chunk.means) {
            *score = (score.to() + (sum.to() - total.to::<BITS>() * *mean)).to();
        }
    }
    for (marker, (score, scale)) in scores.iter_mut().zip(&chunk.scales).enumerate() {
        let mut free = score.to::<BITS>() * *scale;
        for (explained, loading) in group.explained.iter().zip(chunk.loadings_of(marker)) {
            free = free - explained.to::<BITS>() * *loading;
        }
        *score = free.to();
    }
    scores
}

/// How far the `effects` move. The slices start at the chunk's first marker.
#[inline(always)]
pub(super) fn ascend<const BITS: usize>(
    chunk: &Chunk,
    priors: &[Prior],
    weights: &[Lanes],
    effects: &[Lanes],
    scores: &Rows,
    rounds: usize,
) -> Rows {
    let priors = Priors::new(priors);
    let mut shrinkages = [Shrinkage::<BITS>::default(); SIDE];
    for (marker, ld) in chunk.ld.iter().enumerate() {
        let squares = f32::from(ld[marker]) * chunk.ld_unit;
        shrinkages[marker] = priors.shrinkage(weights[marker].to(), squares);
    }
    let mut moves: Rows = [Lanes::default(); SIDE];
    for _ in 0..rounds {
        for (first, block) in (0..).step_by(BLOCK).zip(chunk.ld.chunks(BLOCK)) {
            let mut taken = combine::<BITS>(&moves, block);
            for (marker, ld) in (first..).zip(block) {
                let effect = effects[marker].to();
                let old = moves[marker].to();
                let own = (old + effect) * f32::from(ld[marker]);
                let score = scores[marker].to() + (own - taken[marker - first]) * chunk.ld_unit;
                let new = shrinkages[marker].mean(score) - effect;
                moves[marker] = new.to();
                for (taken, link) in taken.iter_mut().zip(&ld[first..]) {
                    *taken = (new - old).mul_add(f32::from(*link), *taken);
                }
            }
        }
    }
    moves
}

/// Z'Z times `rows`, after covariates.
#[inline(always)]
pub(super) fn times_ld<const BITS: usize>(chunk: &Chunk, rows: &Rows) -> Rows {
    let mut products = [Lanes::default(); SIDE];
    for (products, block) in products.chunks_mut(BLOCK).zip(chunk.ld.chunks(BLOCK)) {
        for (product, sum) in products.iter_mut().zip(combine::<BITS>(rows, block)) {
            *product = (sum * chunk.ld_unit).to();
        }
    }
    products
}

/// For each of a block's markers, the sum of the `rows`, each times its LD.
#[inline(always)]
fn combine<const BITS: usize>(rows: &Rows, block: &[[i16; SIDE]]) -> [Lanes<BITS>; BLOCK] {
    let mut floats = [[0.0; SIDE]; BLOCK];
    for (float, link) in floats.as_flattened_mut().iter_mut().zip(block.as_flattened()) {
        *float = f32::from(*link);
    }
    let mut sums = [Lanes::default(); BLOCK];
    for (other, row) in rows.iter().enumerate() {
        for at in 0..BLOCK {
            sums[at] = row.to().mul_add(floats[at][other], sums[at]);
        }
    }
    sums
}
