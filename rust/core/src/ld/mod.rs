//! Linkage disequilibrium: LD scores, clumps, the overlap of two sets of clumps, and fine-mapping.

mod clump;
mod gaps;
mod haplotypes;
mod overlap;
mod planes;
mod scores;
pub mod susie;

pub use clump::{Clumping, clump};
pub use overlap::{Locus, overlapping_by_member, overlapping_by_span};
pub use scores::ld_scores;
