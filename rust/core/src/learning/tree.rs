//! One shallow regression tree on binned features, grown from histograms of the loss's gradient.

use crate::kernel::multiversion;

/// A feature's values are numbered from 1 up to this, less one. Bin 0 is a gap.
pub const BINS: usize = 64;
pub const DEPTH: usize = 4;
pub const LEAVES: usize = 1 << DEPTH;
/// The features that one tree may use.
pub const WIDTH: usize = 16;

/// A feature; the last bin that goes left; and 1 if gaps go right, or else 0.
pub type Split = [u16; 3];
const ALL_LEFT: Split = [0, u16::MAX, 0];

/// Complete: node i has the children 2i + 1 and 2i + 2.
#[derive(Clone, Copy)]
pub struct Tree {
    pub splits: [Split; LEAVES - 1],
    pub leaves: [f32; LEAVES],
}

#[inline(always)]
fn goes_right([feature, last, gaps_right]: Split, bins: &[u8]) -> bool {
    // Taking 1 from a gap's 0 makes it the greatest value.
    u16::from(bins[usize::from(feature)]).wrapping_sub(gaps_right) > last.wrapping_sub(gaps_right)
}

/// A row as a tree sees it.
#[derive(Clone, Copy, Default)]
pub struct Example {
    pub bins: [u8; WIDTH],
    /// The loss's slope, negated, and its curvature.
    pub derivatives: [f32; 2],
}

/// The sums of the derivatives, by bin and feature.
pub type Histogram = [[[f32; 2]; WIDTH]; BINS];

pub fn histogram(examples: &[Example]) -> Histogram {
    let mut sums = [[[0.0; 2]; WIDTH]; BINS];
    for example in examples {
        let [slope, curvature] = example.derivatives;
        for (feature, bin) in example.bins.into_iter().enumerate() {
            let sum = &mut sums[usize::from(bin) % BINS][feature];
            *sum = [sum[0] + slope, sum[1] + curvature];
        }
    }
    sums
}

fn total(sums: &Histogram) -> [f32; 2] {
    sums.iter().fold([0.0; 2], |total, bin| [total[0] + bin[0][0], total[1] + bin[0][1]])
}

multiversion! {
    /// Each feature's best split, and twice the fall in the loss that it brings.
    pub fn best_splits(sums: &Histogram, ridge: f32) -> [(Split, f32); WIDTH] {
        let [slope, curvature] = total(sums);
        let unsplit = slope * slope / (curvature + ridge);
        let mut best = [unsplit; WIDTH];
        let mut choices = [u32::MAX; WIDTH];
        for gaps_right in 0..2 {
            let mut slopes = [0.0; WIDTH];
            let mut curvatures = [0.0; WIDTH];
            for (last, bin) in sums.iter().enumerate().take(BINS - 1).skip(gaps_right) {
                let choice = (2 * last + gaps_right) as u32;
                for feature in 0..WIDTH {
                    slopes[feature] += bin[feature][0];
                    curvatures[feature] += bin[feature][1];
                    let left = slopes[feature];
                    let right = slope - left;
                    let gain = left * left / (curvatures[feature] + ridge)
                        + right * right / (curvature - curvatures[feature] + ridge);
                    let is_better = gain > best[feature];
                    best[feature] = if is_better { gain } else { best[feature] };
                    choices[feature] = if is_better { choice } else { choices[feature] };
                }
            }
        }
        std::array::from_fn(|feature| {
            let choice = choices[feature];
            let split = [feature as u16, (choice / 2) as u16, (choice % 2) as u16];
            (if choice == u32::MAX { ALL_LEFT } else { split }, best[feature] - unsplit)
        })
    }
}

/// How a tree is held back.
#[derive(Clone, Copy)]
pub struct Restraint {
    /// Added to a leaf's curvature.
    pub ridge: f32,
    /// The share of Newton's step that a leaf takes.
    pub rate: f32,
}

impl Tree {
    /// Reorders `examples`.
    pub fn grow(examples: &mut [Example], restraint: Restraint) -> Self {
        let mut tree = Self { splits: [ALL_LEFT; LEAVES - 1], leaves: [0.0; LEAVES] };
        tree.branch(0, &mut histogram(examples), examples, restraint);
        tree
    }

    fn branch(&mut self, node: usize, sums: &mut Histogram, rows: &mut [Example], by: Restraint) {
        let candidates = best_splits(sums, by.ridge).into_iter();
        let best = candidates.filter(|(_, gain)| *gain > 0.0).max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((split, _)) = best else {
            return self.end(node, total(sums), by);
        };
        self.splits[node] = split;
        if 2 * node + 1 >= LEAVES - 1 {
            let mut sides = [[0.0; 2]; 2];
            for (bin, sum) in sums.iter().enumerate() {
                let side = &mut sides[usize::from(goes_right(split, &[bin as u8; WIDTH]))];
                let [slope, curvature] = sum[usize::from(split[0])];
                *side = [side[0] + slope, side[1] + curvature];
            }
            self.end(2 * node + 1, sides[0], by);
            return self.end(2 * node + 2, sides[1], by);
        }
        // Every row is swapped, because a branch here would be mispredicted half of the time.
        let mut on_left = 0;
        for row in 0..rows.len() {
            let goes_left = !goes_right(split, &rows[row].bins);
            rows.swap(row, on_left);
            on_left += usize::from(goes_left);
        }
        let (left, right) = rows.split_at_mut(on_left);
        let mut children = [(2 * node + 1, left), (2 * node + 2, right)];
        children.sort_by_key(|(_, rows)| rows.len());
        let [(smaller, few), (larger, many)] = children;
        let mut part = histogram(few);
        let whole = sums.as_flattened_mut().as_flattened_mut();
        whole.iter_mut().zip(part.as_flattened().as_flattened()).for_each(|(a, b)| *a -= b);
        self.branch(smaller, &mut part, few, by);
        self.branch(larger, sums, many, by);
    }

    /// All of the node's rows will go left from here on.
    fn end(&mut self, node: usize, [slope, curvature]: [f32; 2], by: Restraint) {
        let leftmost = (node + 1) << (DEPTH - (node + 1).ilog2() as usize);
        self.leaves[leftmost - LEAVES] = by.rate * slope / (curvature + by.ridge);
    }

    /// Whether a row of this many features has every one that the tree asks for.
    pub fn fits(&self, features: usize) -> bool {
        self.splits.iter().all(|split| usize::from(split[0]) < features)
    }

    #[inline(always)]
    pub fn predict(&self, bins: &[u8]) -> f32 {
        let mut node = 0;
        for _ in 0..DEPTH {
            node = 2 * node + 1 + usize::from(goes_right(self.splits[node], bins));
        }
        self.leaves[node + 1 - LEAVES]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const EXACT: Restraint = Restraint { ridge: 1e-6, rate: 1.0 };

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn each_leaf_is_the_mean_of_the_rows_that_reach_it(
            rows in prop::collection::vec((prop::array::uniform16(0..BINS as u8), -8..8i8), 1..200),
        ) {
            let mut examples: Vec<_> = rows
                .iter()
                .map(|&(bins, target)| Example { bins, derivatives: [target.into(), 1.0] })
                .collect();
            let tree = Tree::grow(&mut examples, EXACT);
            for leaf in tree.leaves {
                let reached = rows.iter().filter(|(bins, _)| tree.predict(bins) == leaf);
                let error: f32 = reached.map(|(_, target)| f32::from(*target) - leaf).sum();
                prop_assert!(error.abs() < 1e-2);
            }
        }

        #[test]
        fn one_split_finds_a_step_with_the_gaps_on_either_side(last in 1..62u8, gaps_high: bool) {
            let is_high = |bin| if bin == 0 { gaps_high } else { bin > last };
            let examples: Vec<_> = (0..BINS as u8)
                .map(|bin| Example { bins: [bin; WIDTH], derivatives: [is_high(bin).into(), 1.0] })
                .collect();
            let (split, _) = best_splits(&histogram(&examples), EXACT.ridge)[3];
            prop_assert_eq!(split, [3, last.into(), gaps_high.into()]);
        }
    }
}
