//! Stochastic gradient boosting (Friedman 2002), which improves on a given first guess.

use std::cmp::Reverse;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::tree::{Example, LEAVES, Restraint, Tree, WIDTH, best_splits, histogram};

/// Trees grown on one choice of features.
const ROUND: usize = 8;
/// The features are chosen on at most this many rows.
const SCREENED: usize = 4096;
/// This many of a round's features stay for the next. One that matters only together with
/// another gains nothing from a split of its own, and would be lost again.
const RETAINED: usize = 5;

/// Rows to learn from. A row's prediction is its start plus the trees' sum.
pub struct Rows<'a> {
    /// Rows by features.
    pub bins: &'a [u8],
    pub features: usize,
    pub targets: &'a [f32],
    pub starts: &'a [f32],
    /// Whether the targets are 0 or 1, and the predictions log odds.
    pub logistic: bool,
}

impl Rows<'_> {
    #[inline(always)]
    fn derivatives(&self, row: usize, sum: f32) -> [f32; 2] {
        let raw = self.starts[row] + sum;
        if !self.logistic {
            return [self.targets[row] - raw, 1.0];
        }
        let chance = 1.0 / (1.0 + libm::expf(-raw));
        [self.targets[row] - chance, chance * (1.0 - chance)]
    }

    #[inline(always)]
    fn chosen(&self, row: usize, features: &[usize; WIDTH]) -> [u8; WIDTH] {
        let bins = &self.bins[row * self.features..];
        features.map(|feature| bins[feature])
    }
}

/// Grows trees on the first `training` rows, and keeps as many as are best for the others.
///
/// With no other rows it keeps `most`, rounded up to a whole round.
pub fn boost(
    rows: &Rows,
    training: usize,
    most: usize,
    restraint: Restraint,
    seed: u64,
) -> Vec<Tree> {
    let count = rows.targets.len();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut sums = vec![0.0; count];
    let mut trees = Vec::new();
    let mut examples = Vec::new();
    let mut sample = Vec::new();
    let mut least_error = f64::INFINITY;
    let mut kept = 0;
    loop {
        let errors = (training..count).map(|row| rows.derivatives(row, sums[row])[0]);
        let error = errors.map(|error| f64::from(error * error)).sum();
        if error <= least_error {
            least_error = error;
            kept = trees.len();
        }
        if trees.len() >= most.min(kept + kept / 4 + 2 * ROUND) {
            trees.truncate(kept);
            return trees;
        }
        draw_half(training, &mut random, &mut sample);
        let step = sample.len().div_ceil(SCREENED).max(1);
        sample = sample.into_iter().step_by(step).collect();
        let proven = most_used(&trees[trees.len().saturating_sub(ROUND)..], rows.features);
        let features = promising(rows, &sample, &sums, &proven, restraint.ridge, &mut random);
        let bins: Vec<_> = (0..count).map(|row| rows.chosen(row, &features)).collect();
        for _ in 0..ROUND {
            draw_half(training, &mut random, &mut sample);
            examples.clear();
            examples.extend(sample.iter().map(|&row| Example {
                bins: bins[row],
                derivatives: rows.derivatives(row, sums[row]),
            }));
            let mut tree = Tree::grow(&mut examples, restraint);
            sums.iter_mut().zip(&bins).for_each(|(sum, bins)| *sum += tree.predict(bins));
            for split in &mut tree.splits {
                split[0] = features[usize::from(split[0])] as u16;
            }
            trees.push(tree);
        }
    }
}

fn draw_half(count: usize, random: &mut impl Rng, sample: &mut Vec<usize>) {
    sample.clear();
    for first in (0..count).step_by(64) {
        let mut bits = random.next_u64() >> (first + 64).saturating_sub(count);
        while bits != 0 {
            sample.push(first + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
}

/// The features that part the most rows, if each split is taken to halve them.
fn most_used(trees: &[Tree], features: usize) -> Vec<usize> {
    let mut uses = vec![0; features];
    for (node, split) in trees.iter().flat_map(|tree| tree.splits.iter().enumerate()) {
        uses[usize::from(split[0])] += LEAVES >> (node + 1).ilog2();
    }
    let mut used: Vec<_> = (0..features).filter(|&feature| uses[feature] > 0).collect();
    used.sort_by_key(|&feature| Reverse(uses[feature]));
    used.truncate(RETAINED);
    used
}

/// The `proven` features, and a draw that favours those on which one split gains much.
fn promising(
    rows: &Rows,
    sample: &[usize],
    sums: &[f32],
    proven: &[usize],
    ridge: f32,
    random: &mut impl Rng,
) -> [usize; WIDTH] {
    let count = rows.features;
    let mut ranked: Vec<_> = (0..count).map(|feature| (0.0, feature)).collect();
    if count > WIDTH {
        let mut examples: Vec<_> = sample
            .iter()
            .map(|&row| Example { bins: [0; WIDTH], derivatives: rows.derivatives(row, sums[row]) })
            .collect();
        for first in (0..count).step_by(WIDTH).map(|first| first.min(count - WIDTH)) {
            for (example, row) in examples.iter_mut().zip(sample) {
                example.bins.copy_from_slice(&rows.bins[row * count + first..][..WIDTH]);
            }
            for (at, (_, gain)) in best_splits(&histogram(&examples), ridge).into_iter().enumerate()
            {
                ranked[first + at].0 = gain * random.next_u32() as f32;
            }
        }
        proven.iter().for_each(|&feature| ranked[feature].0 = f32::INFINITY);
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    }
    std::array::from_fn(|at| ranked[at % count].1)
}

/// The sum of the trees for each row of `features` bins.
pub fn predict(trees: &[Tree], bins: &[u8], features: usize) -> Vec<f32> {
    bins.chunks_exact(features)
        .map(|row| trees.iter().map(|tree| tree.predict(row)).sum())
        .collect()
}
