//! Coordinate ascent over the markers, for the columns of any number of fits.

use std::sync::Arc;

use rayon::prelude::*;

use super::cohort::Cohort;
use super::columns::{Table, flatten, pick};
use super::prior::Prior;
use super::residuals::Residuals;
use super::stream::{Stream, Tiles};
use super::update::{Group, update};
use crate::kernel::lanes::{LANES, Lanes};
use crate::structure::Piece;
use crate::{Progress, Result};

/// Some columns, each with its own trait and prior. None affects another.
pub struct Fit {
    cohort: Arc<Cohort>,
    priors: Vec<Prior>,
    groups: Vec<Group>,
    /// The covariates are not taken out of what the markers predict.
    residuals: Residuals,
}

impl Fit {
    /// `traits` are samples by columns, and free of the covariates. `weights` are markers by
    /// columns: each multiplies the prior's variances, and 0 leaves a marker out.
    pub fn new(cohort: Arc<Cohort>, traits: Table, weights: Table, priors: Vec<Prior>) -> Self {
        let markers = cohort.variants();
        let group = |at| Group {
            weights: (0..markers).map(|marker| weights.lanes(marker, at)).collect(),
            effects: vec![Lanes::default(); markers],
            scores: vec![Lanes::default(); markers],
            explained: vec![Lanes::default(); cohort.covariates],
        };
        let groups = (0..weights.groups()).map(group).collect();
        Self { residuals: Residuals::new(cohort.samples(), traits), cohort, priors, groups }
    }

    pub fn columns(&self) -> usize {
        self.priors.len()
    }

    /// Samples by columns.
    pub fn residuals(&self) -> Vec<f32> {
        self.residuals.values()
    }

    /// Of the standardised markers, by columns.
    pub fn effects(&self) -> Vec<f32> {
        self.by_marker(|group| &group.effects)
    }

    /// Z'r by columns, as each chunk's last visit left it.
    pub fn scores(&self) -> Vec<f32> {
        self.by_marker(|group| &group.scores)
    }

    fn by_marker(&self, field: fn(&Group) -> &[Lanes]) -> Vec<f32> {
        let lanes = |marker: usize, group: usize| field(&self.groups[group])[marker];
        flatten(self.cohort.variants(), self.columns(), lanes)
    }

    /// Drops the other columns, so that passes are not spent on them.
    pub fn keep(&mut self, columns: &[usize]) {
        let group = |kept| {
            let picked = |field: fn(&Group) -> &[Lanes]| {
                let rows = 0..field(&self.groups[0]).len();
                rows.map(|row| pick(kept, |group| &field(&self.groups[group])[row])).collect()
            };
            Group {
                weights: picked(|group| &group.weights),
                effects: picked(|group| &group.effects),
                scores: picked(|group| &group.scores),
                explained: picked(|group| &group.explained),
            }
        };
        self.groups = columns.chunks(LANES).map(group).collect();
        self.priors = columns.iter().map(|at| self.priors[*at]).collect();
        self.residuals.keep(columns);
    }

    fn visit(&mut self, chunk: usize, tiles: &Tiles) {
        let chunk = &self.cohort.chunks[chunk];
        let runs = self.residuals.scores(tiles);
        let step = |(at, (group, priors)): (usize, (&mut Group, &[Prior]))| {
            let parts: Vec<_> = runs.iter().map(|(sums, totals)| (&sums[at], totals[at])).collect();
            update(group, priors, chunk, &parts)
        };
        let groups = self.groups.par_iter_mut().zip(self.priors.par_chunks(LANES));
        let steps: Vec<_> = groups.enumerate().map(step).collect();
        self.residuals.subtract(tiles, &steps);
    }
}

/// One pass over the markers for all of the `fits`, whose cohorts were prepared from `pieces`.
pub fn sweep(pieces: &[Piece], fits: &mut [&mut Fit], progress: &Progress) -> Result<()> {
    let stream = Stream::new(pieces);
    for (at, (_, variants)) in stream.chunks.iter().enumerate() {
        let cohorts: Vec<_> = fits.iter().map(|fit| Arc::clone(&fit.cohort)).collect();
        let calls = stream.read_for(at, cohorts.iter().map(Arc::as_ref))?;
        fits.par_iter_mut().zip(&cohorts).for_each(|(fit, cohort)| {
            cohort.with_tiles(at, calls.as_ref(), |tiles| fit.visit(at, tiles));
        });
        progress.advance(variants.len())?;
    }
    Ok(())
}
