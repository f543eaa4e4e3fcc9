//! KING-robust kinship (Manichaikul et al. 2010), over the variants called in both samples.
//!
//! Kinship is 1/2 - D / (4 H), with D the squared distance between two samples' calls and H the
//! smaller of their numbers of heterozygous calls.

use std::ops::Range;

use rayon::prelude::*;

use super::GenotypeMatrix;
use crate::genotypes::{Block, Row};
use crate::kernel::bits;
use crate::kernel::multiversion;
use crate::{Error, Progress, Result};

/// Samples paired with as many others by one task, and those of them that share each load.
const GROUP: usize = 32;
const TILE: usize = 4;
/// Words used at a time, so that a tile's stay in the first-level cache.
const STRETCH: usize = 256;
const MAX_PAIRS: usize = 50_000_000;

pub struct Pair {
    /// The later sample, then the earlier.
    pub samples: [u32; 2],
    pub called: u32,
    pub both_heterozygous: u32,
    pub opposite: u32,
    pub kinship: f64,
}

/// One bit a variant.
struct Sample {
    heterozygous: Vec<u64>,
    homozygous: Vec<u64>,
    /// Tells the two kinds of homozygote apart.
    allele: Vec<u64>,
    heterozygotes: u32,
}

impl Sample {
    fn new(row: Row) -> Self {
        let Row::Calls { words, samples } = row else { unreachable!("the matrix holds calls") };
        let heterozygous = bits::plane(words, samples, |low, high| !low & high);
        Self {
            heterozygotes: heterozygous.iter().map(|word| word.count_ones()).sum(),
            heterozygous,
            homozygous: bits::plane(words, samples, |low, high| !(low ^ high)),
            allele: bits::plane(words, samples, |low, _| low),
        }
    }
}

/// Each sample of `later` with every earlier one whose kinship is at least `least`, in order.
pub fn relatives(
    matrix: &GenotypeMatrix,
    later: Range<usize>,
    least: f64,
    progress: &Progress,
) -> Result<Vec<Pair>> {
    let rows: Vec<Row> = matrix.by_sample.iter().flat_map(Block::rows).take(later.end).collect();
    let samples: Vec<Sample> = rows.into_par_iter().map(Sample::new).collect();
    let pair_up = |first: usize| {
        let (lefts, mut pairs) = (&samples[first..later.end.min(first + GROUP)], Vec::new());
        for (group, rights) in samples[..first + lefts.len()].chunks(GROUP).enumerate() {
            progress.check()?;
            let distances = distances(lefts, rights);
            for (a, left) in lefts.iter().enumerate() {
                for (b, right) in rights.iter().enumerate() {
                    let places = [first + a, group * GROUP + b].map(|place| place as u32);
                    // Missing calls can only lower H, so most pairs need no more counts than D.
                    let most =
                        kinship(distances[a][b], left.heterozygotes.min(right.heterozygotes));
                    if places[1] < places[0] && most >= least {
                        let pair = compare(left, right, places, distances[a][b]);
                        pairs.extend((pair.kinship >= least).then_some(pair));
                    }
                }
            }
        }
        pairs.sort_by_key(|pair: &Pair| pair.samples);
        progress.advance((first..first + lefts.len()).sum()).map(|()| pairs)
    };
    let (firsts, mut pairs) = (later.clone().step_by(GROUP).collect::<Vec<_>>(), Vec::new());
    for wave in firsts.chunks(16 * rayon::current_num_threads()) {
        let found = wave.par_iter().with_max_len(1).map(|first| pair_up(*first));
        pairs.extend(found.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        if pairs.len() > MAX_PAIRS {
            return Err(Error::Invalid(format!(
                "over {MAX_PAIRS} pairs have a kinship of {least} or more; raise the threshold, or \
                 use more variants"
            )));
        }
    }
    Ok(pairs)
}

fn kinship(distance: u32, heterozygotes: u32) -> f64 {
    0.5 - f64::from(distance) / (4.0 * f64::from(heterozygotes))
}

multiversion! {
    fn distances(lefts: &[Sample], rights: &[Sample]) -> [[u32; GROUP]; GROUP] {
        let (words, mut sums) = (lefts[0].allele.len(), [[0; GROUP]; GROUP]);
        for start in (0..words).step_by(STRETCH) {
            let count = STRETCH.min(words - start);
            for first in (0..rights.len()).step_by(TILE) {
                let tile: [_; TILE] = std::array::from_fn(|at| &rights[(first + at).min(rights.len() - 1)]);
                let hets = tile.map(|sample| &sample.heterozygous[start..][..count]);
                let homs = tile.map(|sample| &sample.homozygous[start..][..count]);
                let alleles = tile.map(|sample| &sample.allele[start..][..count]);
                for (left, sums) in lefts.iter().zip(&mut sums) {
                    let [het, hom, allele] = [&left.heterozygous, &left.homozygous, &left.allele].map(|plane| &plane[start..][..count]);
                    let (mut adjacent, mut opposite) = ([0u64; TILE], [0u64; TILE]);
                    for word in 0..count {
                        for at in 0..TILE {
                            adjacent[at] += u64::from((het[word] & homs[at][word] | hom[word] & hets[at][word]).count_ones());
                            opposite[at] += u64::from((hom[word] & homs[at][word] & (allele[word] ^ alleles[at][word])).count_ones());
                        }
                    }
                    for at in 0..TILE {
                        sums[first + at] += (adjacent[at] + 4 * opposite[at]) as u32;
                    }
                }
            }
        }
        sums
    }
}

multiversion! {
    fn compare(left: &Sample, right: &Sample, samples: [u32; 2], distance: u32) -> Pair {
        let both = bits::shared(&left.heterozygous, &right.heterozygous);
        let only_left = bits::shared(&left.heterozygous, &right.homozygous);
        let only_right = bits::shared(&left.homozygous, &right.heterozygous);
        Pair {
            samples,
            called: both + only_left + only_right + bits::shared(&left.homozygous, &right.homozygous),
            both_heterozygous: both,
            opposite: (distance - only_left - only_right) / 4,
            kinship: kinship(distance, both + only_left.min(only_right)),
        }
    }
}
