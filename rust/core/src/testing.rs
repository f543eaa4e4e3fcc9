//! Inputs shared by the unit tests.

use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

use crate::Result;
use crate::genotypes::{Block, Source};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Random genotypes with a tenth missing, as a block and as the floats it was made from.
pub fn random_block(
    rng: &mut impl RngExt,
    variants: usize,
    samples: usize,
    dosages: bool,
) -> (Block, Vec<Vec<f64>>) {
    let unit = if dosages { 1 << rng.random_range(1..26) } else { 1 };
    let mut draw = |_| match rng.random_range(0..10) {
        0 => f64::NAN,
        _ => f64::from(rng.random_range(0..=2 * unit)) / f64::from(unit),
    };
    let rows: Vec<Vec<f64>> =
        (0..variants).map(|_| (0..samples).map(&mut draw).collect()).collect();
    (Block::from_floats(&rows.concat(), variants, samples).unwrap(), rows)
}

/// A source of dosages by variant, with NaN for a missing one.
pub struct InMemory<'a>(pub &'a [Vec<f64>]);

impl Source for InMemory<'_> {
    fn samples(&self) -> usize {
        self.0[0].len()
    }

    fn variants(&self) -> usize {
        self.0.len()
    }

    fn read(&self, variants: &[u32]) -> Result<Block> {
        let values: Vec<f64> =
            variants.iter().flat_map(|variant| &self.0[*variant as usize]).copied().collect();
        Ok(Block::from_floats(&values, variants.len(), self.samples()).unwrap())
    }

    /// Small, so that even a test's few variants span several blocks.
    fn block_size(&self) -> usize {
        4
    }
}
