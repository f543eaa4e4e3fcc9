//! Linkage disequilibrium: r2 between variants, clumps, and the overlap of two sets of clumps.

mod clump;
mod haplotypes;
mod overlap;
mod planes;

pub use clump::{Clumping, clump};
pub use overlap::{Locus, overlapping_by_member, overlapping_by_span};
