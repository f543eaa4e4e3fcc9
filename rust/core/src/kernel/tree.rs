//! Links each variant of a block to a similar one, so that only their differences need multiplying.
//!
//! Neighbours in LD differ in few samples. The links are a minimum spanning tree, judged on a
//! sketch of the samples. A poor link costs time, and cannot change a sum.

use std::ops::Range;

use super::bits::LOW;
use super::calls::Calls;
use super::multiversion;

/// Words of calls in a sketch.
pub(super) const SKETCH_WORDS: usize = 32;
type Sketch = [u64; SKETCH_WORDS];
/// The most rows that are compared with one another, as that takes time in their square.
const NEIGHBOURS: usize = 256;

/// A row as counts of its minor allele, so that LD of either sign makes rows alike.
#[derive(Clone, Copy)]
pub(super) struct Minor<'a> {
    pub calls: Calls<'a>,
    /// Whether it counts REF alleles.
    pub is_flipped: bool,
}

impl Minor<'_> {
    /// Rewrites calls with a bit for each allele: 00, 01 or 11.
    #[inline(always)]
    pub fn write_alleles<const N: usize>(&self, words: &[u64; N], alleles: &mut [u64; N]) {
        let fill = LOW * ((1 << self.calls.fill) - 1);
        // Inverting a code gives its alleles, except that a missing call becomes 10.
        let to_fill = fill ^ !LOW;
        for (alt, word) in alleles.iter_mut().zip(words) {
            let missing = word & !(word >> 1) & LOW;
            *alt = !word ^ ((missing | missing << 1) & to_fill);
        }
        if self.is_flipped {
            for alt in alleles {
                *alt = !*alt >> 1 & LOW | (!*alt & LOW) << 1;
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Origin {
    /// Nothing is close enough, so it takes the dense product.
    Dense,
    /// It is closest to a row without minor alleles.
    Zero,
    Row(usize),
}

pub(super) struct Tree<'a> {
    pub rows: Vec<Minor<'a>>,
    /// Each row with its origin, which comes earlier.
    pub links: Vec<(usize, Origin)>,
}

impl<'a> Tree<'a> {
    /// A row is linked if its calls differ from another's by under `most` on average.
    pub fn new(calls: &[Calls<'a>], samples: usize, most: f64) -> Self {
        // Files are often sorted by ancestry or batch, so the sketch spans all the samples.
        let stride = samples / 32 / SKETCH_WORDS;
        let sketch = |row: &Minor| -> Sketch {
            let mut sketch = [0; _];
            row.write_alleles(&std::array::from_fn(|at| row.calls.words[at * stride]), &mut sketch);
            sketch
        };
        let orient = |calls: &Calls<'a>| {
            let alt = sketch(&Minor { calls: *calls, is_flipped: false });
            let is_flipped = distance(&alt, &[0; _]) > 32 * SKETCH_WORDS as u32;
            Minor { calls: *calls, is_flipped }
        };
        let rows: Vec<_> = calls.iter().map(orient).collect();
        let sketches: Vec<_> = rows.iter().map(sketch).collect();
        let dense = (most * 32.0 * SKETCH_WORDS as f64) as u32;
        let runs = (0..rows.len()).step_by(NEIGHBOURS);
        let runs = runs.map(|first| first..rows.len().min(first + NEIGHBOURS));
        let links = runs.flat_map(|run| span(&sketches, run, dense)).collect();
        Self { rows, links }
    }
}

#[inline(always)]
fn distance(first: &Sketch, second: &Sketch) -> u32 {
    first.iter().zip(second).map(|(a, b)| u64::from((a ^ b).count_ones())).sum::<u64>() as u32
}

multiversion! {
    /// Prim's algorithm, where the dense product costs as much as a distance of `dense`.
    fn span(sketches: &[Sketch], rows: Range<usize>, dense: u32) -> Vec<(usize, Origin)> {
        let mut waiting = Vec::with_capacity(rows.len());
        for row in rows {
            let carriers = distance(&sketches[row], &[0; _]);
            let origin = if carriers < dense { Origin::Zero } else { Origin::Dense };
            waiting.push((carriers.min(dense), row, origin));
        }
        let mut links = Vec::with_capacity(waiting.len());
        while let Some(cheapest) = (0..waiting.len()).min_by_key(|at| waiting[*at].0) {
            let (_, joined, origin) = waiting.swap_remove(cheapest);
            links.push((joined, origin));
            for (cost, row, origin) in &mut waiting {
                let apart = distance(&sketches[joined], &sketches[*row]);
                if apart < *cost {
                    *cost = apart;
                    *origin = Origin::Row(joined);
                }
            }
        }
        links
    }
}
