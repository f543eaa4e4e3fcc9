//! The whole-genome regression with a mixture prior, by variational Bayes.
//!
//! A sweep takes the markers a chunk at a time. It needs the chunk's scores Z'r, its LD and the
//! product Z W, so every trait, prior and left-out chromosome is one more column of two products,
//! and the genotypes can stream from their files.

mod cohort;
mod columns;
mod fit;
mod local;
mod predict;
mod prior;
mod residuals;
mod stream;
#[cfg(test)]
mod tests;
mod update;

pub use cohort::{Cohort, People, prepare};
pub use columns::Table;
pub use fit::{Fit, sweep};
pub use local::{fit_chunks, linked};
pub use predict::predict;
pub use prior::Prior;
