//! Everything in Veritrait that touches every genotype: readers, scans, LD, kinship, simulation.

#![deny(unsafe_code)]

pub mod delimited;
pub mod error;
pub mod genes;
pub mod genotypes;
#[allow(unsafe_code)]
pub mod kernel;
pub mod ld;
pub mod learning;
pub mod progress;
pub mod scan;
pub mod score;
pub mod simulate;
pub mod structure;
#[cfg(test)]
mod testing;
pub mod variational;

pub use error::{Error, Result};
pub use progress::Progress;
