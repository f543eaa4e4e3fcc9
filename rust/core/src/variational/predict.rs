//! What given effects predict in a cohort.

use super::cohort::Cohort;
use super::columns::Table;
use super::residuals::Residuals;
use super::stream::{Stream, Tiles};
use super::update::round_moves;
use crate::kernel::tiles::{Rows, SIDE};
use crate::structure::Piece;
use crate::{Progress, Result};

/// A product rounds the effects to a byte, so a second takes what the first has left.
const PRODUCTS: usize = 2;

/// Z W, samples by columns, before covariates. A chunk whose effects are all zero is not read.
pub fn predict(
    pieces: &[Piece],
    cohort: &Cohort,
    effects: Table,
    progress: &Progress,
) -> Result<Vec<f32>> {
    let stream = Stream::new(pieces);
    let mut predictions = Residuals::new(cohort.samples(), Table { values: &[], ..effects });
    for (at, chunk) in cohort.chunks.iter().enumerate() {
        let own = chunk.rows_of(effects);
        if own.values.iter().all(|effect| *effect == 0.0) {
            continue;
        }
        let opposite =
            |group| std::array::from_fn::<_, SIDE, _>(|row| own.lanes(row, group) * -1.0);
        let mut left: Vec<Rows> = (0..own.groups()).map(opposite).collect();
        let add = |tiles: &Tiles| {
            for _ in 0..PRODUCTS {
                let steps: Vec<_> = left.iter_mut().map(|left| round_moves(chunk, left)).collect();
                predictions.subtract(tiles, &steps);
            }
        };
        cohort.with_tiles(at, stream.read_for(at, [cohort])?.as_ref(), add);
        progress.advance(chunk.means.len())?;
    }
    Ok(predictions.values())
}
