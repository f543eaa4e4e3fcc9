//! What every trait of the same people and covariates shares: the markers' scales and their LD.

use rayon::prelude::*;

use super::columns::Table;
use super::stream::{Calls, Stream, Tiles};
use crate::genotypes::{Subset, Tally};
use crate::kernel::tiles::{SIDE, Tile};
use crate::structure::{Factor, GROUP, Piece, Planes, distances};
use crate::{Progress, Result};

/// A correlation of 1.
const WHOLE: f32 = i16::MAX as f32;

pub struct People<'a> {
    /// Among the pieces' samples.
    pub chosen: &'a [bool],
    /// Orthonormal covariates, with a row for each of the chosen.
    pub basis: &'a [f32],
    /// The bytes of genotypes to keep, so that they need not be read again.
    pub room: usize,
}

pub struct Cohort {
    pub(super) subset: Subset,
    pub(super) covariates: usize,
    pub(super) chunks: Vec<Chunk>,
}

/// A marker z has a mean of 0 and a variance of 1, before covariates.
pub(super) struct Chunk {
    /// Its first marker's place among all.
    pub first: usize,
    pub means: Vec<f32>,
    /// Zero for a marker that does not vary.
    pub scales: Vec<f32>,
    /// Q'z, by marker and covariate.
    pub loadings: Vec<f32>,
    /// Z'Z after covariates, over the samples, in parts of [`WHOLE`]. It only steers the steps, so
    /// its rounding does not move the point where they end.
    pub ld: Vec<[i16; SIDE]>,
    /// Turns `ld` into sums of products.
    pub ld_unit: f32,
    pub held: Option<Tiles>,
}

impl Cohort {
    pub fn samples(&self) -> usize {
        self.subset.len()
    }

    pub fn variants(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.means.len()).sum()
    }

    /// One over each marker's standard deviation, or zero.
    pub fn scales(&self) -> Vec<f32> {
        self.chunks.iter().flat_map(|chunk| &chunk.scales).copied().collect()
    }

    /// The share of each marker's variance that the covariates leave.
    pub fn free_shares(&self) -> Vec<f32> {
        let rows = self.chunks.iter().flat_map(|chunk| chunk.ld.iter().enumerate());
        rows.map(|(at, row)| f32::from(row[at]) / WHOLE).collect()
    }

    /// `calls` are what [`Stream::read_for`] gave for this cohort's chunk.
    pub(super) fn with_tiles(
        &self,
        chunk: usize,
        calls: Option<&Calls>,
        work: impl FnOnce(&Tiles),
    ) {
        match (&self.chunks[chunk].held, calls) {
            (Some(tiles), _) => work(tiles),
            (None, Some(calls)) => work(&calls.among(&self.subset, Calls::tiles)),
            (None, None) => unreachable!("a chunk that is not held was read"),
        }
    }
}

/// A cohort for each of `people`, from one reading of the markers.
pub fn prepare(pieces: &[Piece], people: &[People], progress: &Progress) -> Result<Vec<Cohort>> {
    let stream = Stream::new(pieces);
    let mut cohorts = Vec::new();
    let mut bases = Vec::new();
    for People { chosen, basis, .. } in people {
        let subset = Subset::new(chosen.iter().copied());
        let covariates = basis.len() / subset.len();
        bases.push(Factor::new(basis, covariates, |_| 1.0, |_| 1.0));
        cohorts.push(Cohort { subset, covariates, chunks: Vec::new() });
    }
    let mut first = 0;
    for (at, (_, variants)) in stream.chunks.iter().enumerate() {
        let calls = stream.read(at)?;
        for ((cohort, basis), people) in cohorts.iter_mut().zip(&bases).zip(people) {
            let bytes = cohort.samples().div_ceil(SIDE) * size_of::<Tile>();
            let hold = (at + 1) * bytes <= people.room;
            let describe = |calls: &Calls| Chunk::new(first, calls, basis, hold, progress);
            cohort.chunks.push(calls.among(&cohort.subset, describe)?);
        }
        first += variants.len();
        progress.advance(variants.len())?;
    }
    Ok(cohorts)
}

impl Chunk {
    #[inline(always)]
    pub fn loadings_of(&self, marker: usize) -> &[f32] {
        let covariates = self.loadings.len() / self.means.len();
        &self.loadings[marker * covariates..][..covariates]
    }

    /// Its own rows of a `table` of all markers.
    pub fn rows_of<'a>(&self, table: Table<'a>) -> Table<'a> {
        let values = &table.values[self.first * table.columns..];
        Table { values: &values[..self.means.len() * table.columns], ..table }
    }

    fn new(
        first: usize,
        calls: &Calls,
        basis: &Factor,
        hold: bool,
        progress: &Progress,
    ) -> Result<Self> {
        let tallies: Vec<Tally> = calls.rows().par_iter().map(|row| row.tally()).collect();
        let scale = |tally: &Tally| match tally.spread() {
            spread if spread > 0.0 => (f64::from(tally.called) / spread).sqrt(),
            _ => 0.0,
        };
        let scales: Vec<f64> = tallies.iter().map(scale).collect();
        let loadings = basis.times(&calls.0, |at| (tallies[at].mean(), scales[at]), progress)?;
        Ok(Self {
            first,
            means: tallies.iter().map(|tally| tally.mean() as f32).collect(),
            ld: linkage(calls, &tallies, &scales, &loadings),
            ld_unit: tallies[0].called as f32 / WHOLE,
            scales: scales.iter().map(|scale| *scale as f32).collect(),
            loadings,
            held: hold.then(|| calls.tiles()),
        })
    }
}

fn linkage(calls: &Calls, tallies: &[Tally], scales: &[f64], loadings: &[f32]) -> Vec<[i16; SIDE]> {
    let samples = f64::from(tallies[0].called);
    let means: Vec<f64> = tallies.iter().map(Tally::mean).collect();
    let spreads: Vec<f64> = tallies.iter().map(Tally::spread).collect();
    let loadings: Vec<&[f32]> = loadings.chunks_exact(loadings.len() / tallies.len()).collect();
    let correlation = |a: usize, b: usize, distance: u32| {
        let apart = samples * (means[a] - means[b]).powi(2);
        let centred = (spreads[a] + spreads[b] + apart - f64::from(distance)) / 2.0;
        let explained: f32 = loadings[a].iter().zip(loadings[b]).map(|(x, y)| x * y).sum();
        let free = centred * scales[a] * scales[b] - f64::from(explained);
        (free * (f64::from(WHOLE) / samples)) as i16
    };
    let planes: Vec<Planes> = calls.rows().into_par_iter().map(Planes::new).collect();
    let groups: Vec<&[Planes]> = planes.chunks(GROUP).collect();
    let pairs: Vec<_> = (0..groups.len()).flat_map(|a| (0..=a).map(move |b| (a, b))).collect();
    let square = |&(left, right): &(usize, usize)| {
        let distances = distances(groups[left], groups[right]);
        let mut square = [[0; GROUP]; GROUP];
        for a in 0..groups[left].len() {
            for b in 0..groups[right].len() {
                square[a][b] = correlation(left * GROUP + a, right * GROUP + b, distances[a][b]);
            }
        }
        square
    };
    let squares: Vec<_> = pairs.par_iter().map(square).collect();
    let mut ld = vec![[0; SIDE]; tallies.len()];
    for ((left, right), square) in pairs.into_iter().zip(squares) {
        for (a, row) in (left * GROUP..tallies.len()).zip(square) {
            for (b, value) in (right * GROUP..tallies.len()).zip(row) {
                ld[a][b] = value;
                ld[b][a] = value;
            }
        }
    }
    ld
}
