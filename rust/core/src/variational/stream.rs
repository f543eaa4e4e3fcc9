//! The markers in chunks, which are the same at every reading.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::cohort::Cohort;
use crate::Result;
use crate::genotypes::{Block, Row, Subset};
use crate::kernel::tiles::{SIDE, Tile, pack};
use crate::structure::{GROUP, Piece};

pub struct Stream<'a> {
    pieces: &'a [Piece<'a>],
    subsets: Vec<Option<Subset>>,
    /// Each chunk's piece, and its variants.
    pub chunks: Vec<(usize, &'a [u32])>,
}

impl<'a> Stream<'a> {
    pub fn new(pieces: &'a [Piece<'a>]) -> Self {
        let chunks = pieces.iter().enumerate();
        let chunks = chunks.flat_map(|(at, x)| x.variants.chunks(SIDE).map(move |run| (at, run)));
        Self {
            pieces,
            subsets: pieces.iter().map(Piece::as_subset).collect(),
            chunks: chunks.collect(),
        }
    }

    /// None if all of the `cohorts` hold the chunk.
    pub fn read_for<'c>(
        &self,
        chunk: usize,
        cohorts: impl IntoIterator<Item = &'c Cohort>,
    ) -> Result<Option<Calls>> {
        let is_needed = cohorts.into_iter().any(|cohort| cohort.chunks[chunk].held.is_none());
        is_needed.then(|| self.read(chunk)).transpose()
    }

    /// A missing call is drawn from its variant's frequency.
    pub fn read(&self, chunk: usize) -> Result<Calls> {
        let (piece, variants) = self.chunks[chunk];
        let read = |(index, variants): (usize, &[u32])| {
            let mut block = self.pieces[piece].read(variants, self.subsets[piece].as_ref())?;
            let seed = (chunk * SIDE + index) as u64;
            block.draw_missing(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
            Ok(block)
        };
        Ok(Calls(variants.par_chunks(GROUP).enumerate().map(read).collect::<Result<_>>()?))
    }
}

/// One chunk, in blocks of [`GROUP`] variants.
pub struct Calls(pub Vec<Block>);

impl Calls {
    /// Does `work` on the calls of some of the samples.
    pub fn among<T>(&self, subset: &Subset, work: impl FnOnce(&Self) -> T) -> T {
        if subset.len() == self.0[0].samples() {
            return work(self);
        }
        work(&Self(self.0.par_iter().map(|block| block.select(subset).into_owned()).collect()))
    }

    pub fn rows(&self) -> Vec<Row<'_>> {
        self.0.iter().flat_map(Block::rows).collect()
    }

    pub fn tiles(&self) -> Tiles {
        let words = |row| match row {
            Row::Calls { words, .. } => words,
            _ => unreachable!("a piece is read as calls"),
        };
        let rows: Vec<&[u64]> = self.rows().into_iter().map(words).collect();
        let count = self.0[0].samples().div_ceil(SIDE);
        (0..count).into_par_iter().map(|index| pack(&rows, index)).collect()
    }
}

/// One chunk, by runs of samples.
pub type Tiles = Vec<Box<Tile>>;
