//! Relatedness and ancestry: genotypes held in memory, for algorithms that pass over them often.

mod distance;
mod factor;
mod kinship;
pub mod locus;
mod matrix;
mod piece;

pub(crate) use distance::{GROUP, Planes, distances};
pub(crate) use factor::Factor;
pub use kinship::{Pair, relatives};
pub use matrix::GenotypeMatrix;
pub use piece::Piece;
