use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::genotypes::{Block, Source};
use crate::structure::Piece;
use crate::{Progress, Result};

const SAMPLES: usize = 700;
const VARIANTS: usize = 300;

struct Held(Block);

impl Source for Held {
    fn samples(&self) -> usize {
        SAMPLES
    }

    fn variants(&self) -> usize {
        VARIANTS
    }

    fn read(&self, variants: &[u32]) -> Result<Block> {
        Ok(self.0.take(&variants.iter().map(|at| *at as usize).collect::<Vec<_>>()))
    }
}

fn column(values: &[f32]) -> Table<'_> {
    Table { values, columns: 1 }
}

/// At the solution of a ridge regression, each marker's score is its effect times the penalty.
#[test]
fn a_ridge_fit_solves_the_normal_equations_whether_held_or_streamed() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let counts: Vec<i8> = (0..SAMPLES * VARIANTS).map(|_| rng.random_range(0..3)).collect();
    let source = Held(Block::from_counts(&counts, VARIANTS, SAMPLES).unwrap());
    let variants: Vec<u32> = (0..VARIANTS as u32).collect();
    let samples: Vec<i64> = (0..SAMPLES as i64).collect();
    let pieces = [Piece { source: &source, variants: &variants, samples: &samples }];
    let basis = [(SAMPLES as f32).powf(-0.5); SAMPLES];
    let mut y: Vec<f32> = (0..SAMPLES).map(|_| rng.random_range(-1.0..1.0)).collect();
    let mean = y.iter().sum::<f32>() / SAMPLES as f32;
    y.iter_mut().for_each(|value| *value -= mean);
    let penalty = 300.0;
    let prior = Prior { small: 1.0 / penalty, large: 1.0 / penalty, chance: 0.5, noise: 1.0 };

    let progress = Progress::default();
    let people =
        [0, usize::MAX].map(|room| People { chosen: &[true; SAMPLES], basis: &basis, room });
    let cohorts: Vec<_> =
        prepare(&pieces, &people, &progress).unwrap().into_iter().map(Arc::new).collect();
    let fit = |at| Fit::new(Arc::clone(at), column(&y), column(&[1.0; VARIANTS]), vec![prior]);
    let [mut streamed, mut held] = [&cohorts[0], &cohorts[1]].map(fit);
    for _ in 0..20 {
        sweep(&pieces, &mut [&mut streamed, &mut held], &progress).unwrap();
    }
    assert_eq!(streamed.residuals(), held.residuals());

    let residuals = held.residuals();
    let predicted = predict(&pieces, &cohorts[0], column(&held.effects()), &progress).unwrap();
    for ((y, residual), predicted) in y.iter().zip(&residuals).zip(predicted) {
        assert!((y - residual - predicted).abs() < 1e-4);
    }
    for (calls, effect) in counts.chunks(SAMPLES).zip(held.effects()) {
        let mean = calls.iter().map(|call| f32::from(*call)).sum::<f32>() / SAMPLES as f32;
        let centred: Vec<f32> = calls.iter().map(|call| f32::from(*call) - mean).collect();
        let deviation = (centred.iter().map(|x| x * x).sum::<f32>() / SAMPLES as f32).sqrt();
        let score = centred.iter().zip(&residuals).map(|(x, r)| x * r).sum::<f32>() / deviation;
        y.iter_mut().zip(centred).for_each(|(y, x)| *y -= x * effect / deviation);
        // Rounding a residual errs by about 0.005, and there are 700 of them.
        assert!((score - penalty * effect).abs() < 5.0 * 0.005 * (SAMPLES as f32).sqrt());
    }
    assert!(y.iter().zip(residuals).all(|(left, residual)| (left - residual).abs() < 1e-4));
}
