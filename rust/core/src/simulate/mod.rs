//! Simulated genotypes, as a source like any file.
//!
//! Every variant is a function of the seed and its own number, so any of them can be made at any
//! time, by any thread, and none need be stored.

mod independent;
mod linked;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

pub use self::linked::Linkage;
use crate::genotypes::{Block, Source};
use crate::{Error, Result};

pub struct Simulator {
    samples: usize,
    /// Each variant's ALT frequency.
    frequencies: Vec<f64>,
    linkage: Option<Linkage>,
    /// The share of calls that are missing, at random.
    missing: f64,
    seed: u64,
}

impl Simulator {
    pub fn new(
        samples: usize,
        frequencies: Vec<f64>,
        linkage: Option<Linkage>,
        missing: f64,
        seed: u64,
    ) -> Result<Self> {
        if !frequencies.iter().chain([&missing]).all(|share| (0.0..1.0).contains(share)) {
            return Err(Error::Invalid(
                "frequencies and the missing share must be at least 0 and below 1".into(),
            ));
        }
        if linkage.as_ref().is_some_and(|linkage| !linkage.covers(frequencies.len())) {
            return Err(Error::Invalid("linkage needs one entry for each variant".into()));
        }
        Ok(Self { samples, frequencies, linkage, missing, seed })
    }
}

/// SplitMix64's output function: nearby inputs give unrelated outputs.
fn scramble(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    value ^ (value >> 31)
}

impl Source for Simulator {
    fn samples(&self) -> usize {
        self.samples
    }

    fn variants(&self) -> usize {
        self.frequencies.len()
    }

    fn read(&self, variants: &[u32]) -> Result<Block> {
        let key = scramble(self.seed.wrapping_add(0x9E37_79B9_7F4A_7C15));
        let mut ancestry = self.linkage.as_ref().map(|linkage| linkage.ancestry(self.samples, key));
        Block::from_calls(variants.len(), self.samples, |at, bytes| {
            let variant = variants[at] as usize;
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(scramble(key ^ variant as u64));
            match &mut ancestry {
                Some(ancestry) => ancestry.fill(variant, self.frequencies[variant], bytes),
                None => independent::fill(&mut rng, self.frequencies[variant], bytes),
            }
            if self.missing > 0.0 {
                independent::blank(&mut rng, self.missing, bytes);
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn genotypes_are_binomial() {
        let (samples, frequencies) = (200_000, vec![0.0, 0.001, 0.25, 0.5, 0.9]);
        let block = Simulator::new(samples, frequencies.clone(), None, 0.1, 1)
            .unwrap()
            .read(&[0, 1, 2, 3, 4])
            .unwrap();
        for (tally, p) in block.tallies().iter().zip(frequencies) {
            let shares = [(1.0 - p) * (1.0 - p), 2.0 * p * (1.0 - p), p * p];
            for (count, share) in tally.genotype_counts().into_iter().zip(shares) {
                let expected = 0.9 * share * samples as f64;
                assert!(
                    (f64::from(count) - expected).abs() <= 5.0 * expected.sqrt(),
                    "{p}: {count}"
                );
            }
        }
    }

    #[test]
    fn a_variant_does_not_depend_on_its_block() {
        let linkage = || {
            Linkage::new((0..50).map(|at| at / 7).collect(), (0..50).map(|at| at * 1000).collect())
        };
        for linkage in [None, Some(linkage())] {
            let simulator = Simulator::new(333, vec![0.3; 50], linkage, 0.0, 7).unwrap();
            let together = simulator.read(&(0..50).collect::<Vec<_>>()).unwrap();
            assert_eq!(
                together.row(40).to_floats(),
                simulator.read(&[40]).unwrap().row(0).to_floats()
            );
        }
    }
}
