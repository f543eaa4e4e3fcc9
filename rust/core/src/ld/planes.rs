//! A variant's calls as bit planes, and the haplotype counts of a pair.

use super::haplotypes::Haplotypes;
use crate::genotypes::Row;
use crate::kernel::bits::{self, shared};
use crate::kernel::multiversion;

/// One bit a sample, in an order that is the same for every variant.
pub struct Planes {
    /// Has at least one ALT allele; has two; has no call.
    carrier: Vec<u64>,
    double: Vec<u64>,
    missing: Option<Vec<u64>>,
    pub samples: f64,
    called: f64,
    alt: f64,
    /// The sum of squared deviations from the mean, with every sample taken as diploid.
    pub spread: f64,
}

multiversion! {
    /// With `haploid`, a heterozygous call counts as missing.
    pub fn split(row: &Row, haploid: bool) -> Planes {
        let Row::Calls { words, samples } = *row else { unreachable!("LD is computed from hard calls") };
        let plane = |rule: fn(u64, u64) -> u64| bits::plane(words, samples, rule);
        let tally = row.tally();
        let [none, one, two] = tally.genotype_counts();
        let one = if haploid { 0 } else { one };
        let complete = (none + one + two) as usize == samples;
        let double = plane(|low, high| !low & !high);
        let (carrier, missing) = if haploid {
            (double.clone(), (!complete).then(|| plane(|low, high| low ^ high)))
        } else {
            (plane(|low, _| !low), (!complete).then(|| plane(|low, high| low & !high)))
        };
        Planes { carrier, double, missing, samples: samples as f64, called: (none + one + two).into(), alt: (one + 2 * two).into(), spread: tally.spread() }
    }
}

impl Planes {
    pub fn mean(&self) -> f64 {
        self.alt / self.called.max(1.0)
    }

    /// The fewest and the most ALT alleles among the samples that `other` has a call for too.
    pub fn alt_range(&self, other: &Self) -> [f64; 2] {
        [(self.alt - 2.0 * (other.samples - other.called)).max(0.0), self.alt]
    }

    /// Likewise for REF alleles.
    pub fn reference_range(&self, other: &Self) -> [f64; 2] {
        let reference = 2.0 * self.called - self.alt;
        [(reference - 2.0 * (other.samples - other.called)).max(0.0), reference]
    }
}

multiversion! {
    /// Counts over the samples called at both variants, each sample as two haplotypes.
    pub fn pair(first: &Planes, second: &Planes) -> Haplotypes {
        let (mut coupled, mut ambiguous) = (0u64, 0u64);
        let (left, right) = (first.carrier.iter().zip(&first.double), second.carrier.iter().zip(&second.double));
        for ((a1, a2), (b1, b2)) in left.zip(right) {
            coupled += u64::from((a1 & b2).count_ones() + (a2 & b1).count_ones());
            ambiguous += u64::from(((a1 ^ a2) & (b1 ^ b2)).count_ones());
        }
        let mut alt = [first.alt, second.alt];
        let mut called = first.called + second.called - first.samples;
        for (alt, (this, other)) in alt.iter_mut().zip([(first, second), (second, first)]) {
            if let Some(missing) = &other.missing {
                *alt -= f64::from(shared(&this.carrier, missing) + shared(&this.double, missing));
            }
        }
        if let (Some(a), Some(b)) = (&first.missing, &second.missing) {
            called += f64::from(shared(a, b));
        }
        Haplotypes { total: 2.0 * called, alt, coupled: coupled as f64, ambiguous: ambiguous as f64 }
    }
}

/// Variants that `covariances` pairs with one other at a time.
pub const TILE: usize = 4;
/// Words of each plane used at a time, so that a tile's stay in the first-level cache.
const STRETCH: usize = 400;

/// The sum of products of deviations for every pair, in rows padded to a multiple of [`TILE`].
pub fn covariances(lefts: &[Planes], rights: &[Planes]) -> Vec<f64> {
    let width = rights.len().next_multiple_of(TILE);
    let mut sums = vec![0.0; lefts.len() * width];
    let complete = lefts.iter().chain(rights).all(|planes| planes.missing.is_none());
    if complete {
        squared_distances(lefts, rights, &mut sums);
    }
    for (left, sums) in lefts.iter().zip(sums.chunks_exact_mut(width)) {
        for (right, sum) in rights.iter().zip(sums) {
            let (a, b) = (left.mean(), right.mean());
            *sum = if complete {
                (left.spread + right.spread + left.samples * (a - b).powi(2) - *sum) / 2.0
            } else {
                let Haplotypes { total, alt, coupled, ambiguous } = pair(left, right);
                2.0 * coupled + ambiguous - b * alt[0] - a * alt[1] + a * b * total / 2.0
            };
        }
    }
    sums
}

multiversion! {
    /// Calls that differ add 1, and opposite homozygotes 3 more: two counts in place of three.
    fn squared_distances(lefts: &[Planes], rights: &[Planes], sums: &mut [f64]) {
        let (words, width) = (lefts[0].carrier.len(), sums.len() / lefts.len());
        for start in (0..words).step_by(STRETCH) {
            let count = STRETCH.min(words - start);
            for first in (0..width).step_by(TILE) {
                let tile: [_; TILE] = std::array::from_fn(|at| &rights[(first + at).min(rights.len() - 1)]);
                let carriers = tile.map(|planes| &planes.carrier[start..][..count]);
                let doubles = tile.map(|planes| &planes.double[start..][..count]);
                for (left, sums) in lefts.iter().zip(sums.chunks_exact_mut(width)) {
                    let (carrier, double) = (&left.carrier[start..][..count], &left.double[start..][..count]);
                    let (mut differing, mut opposite) = ([0u64; TILE], [0u64; TILE]);
                    for word in 0..count {
                        for at in 0..TILE {
                            let (x, y) = (carrier[word] ^ carriers[at][word], double[word] ^ doubles[at][word]);
                            differing[at] += u64::from((x | y).count_ones());
                            opposite[at] += u64::from((x & y).count_ones());
                        }
                    }
                    for at in 0..TILE {
                        sums[first + at] += (differing[at] + 3 * opposite[at]) as f64;
                    }
                }
            }
        }
    }
}
