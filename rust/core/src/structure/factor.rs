//! Products of genotypes and floats, through the scan's integer kernel.

use rayon::prelude::*;

use crate::genotypes::Block;
use crate::kernel::{Limbs, Products, Simd};
use crate::{Progress, Result};

/// Rows of a block, in either direction.
pub(super) const ROWS: usize = 128;
/// Sixteen bits a column: a product errs by about 1e-4 of its length.
const DEPTH: usize = 2;

/// The float side of a product, quantised.
pub(crate) struct Factor {
    limbs: Limbs,
    units: Vec<f64>,
    /// Each quantised column's weighted sum, which centres the genotypes exactly.
    totals: Vec<f64>,
}

impl Factor {
    pub(crate) fn new(
        values: &[f32],
        columns: usize,
        scale: impl Fn(usize) -> f64 + Sync,
        weight: impl Fn(usize) -> f64,
    ) -> Self {
        let mut largest = vec![0.0; columns];
        for (at, row) in values.chunks_exact(columns).enumerate() {
            for (most, value) in largest.iter_mut().zip(row) {
                let size = f64::from(value.abs()) * scale(at);
                *most = if size > *most { size } else { *most };
            }
        }
        let units: Vec<f64> = largest.iter().map(|most| Limbs::unit(*most, DEPTH)).collect();
        let per_unit: Vec<f64> = units.iter().map(|unit| 1.0 / unit).collect();
        let mut integers = vec![0; values.len()];
        let rows = integers.par_chunks_mut(columns).zip(values.par_chunks(columns)).enumerate();
        rows.with_min_len(1024).for_each(|(at, (integers, row))| {
            for ((integer, value), per_unit) in integers.iter_mut().zip(row).zip(&per_unit) {
                *integer = Limbs::round(f64::from(*value) * scale(at) * per_unit, at as u32);
            }
        });
        let mut totals = vec![0.0; columns];
        for (at, row) in integers.chunks_exact(columns).enumerate() {
            totals.iter_mut().zip(row).for_each(|(sum, x)| *sum += weight(at) * f64::from(*x));
        }
        let copy =
            |at: usize, out: &mut [i32]| out.copy_from_slice(&integers[at * columns..][..columns]);
        Self {
            limbs: Limbs::new(values.len() / columns, &vec![DEPTH; columns], copy),
            units,
            totals,
        }
    }

    /// Each row of `blocks` times the columns. `coding` gives a row's centre and scale.
    pub(crate) fn times(
        &self,
        blocks: &[Block],
        coding: impl Fn(usize) -> (f64, f64) + Sync,
        progress: &Progress,
    ) -> Result<Vec<f32>> {
        let mut rows = 0;
        let firsts: Vec<usize> = blocks
            .iter()
            .map(|block| {
                rows += block.len();
                rows - block.len()
            })
            .collect();
        let multiply = |(block, first): (&Block, usize)| {
            let products = Products::new(Simd::selected(), block, &[0; ROWS], &self.limbs);
            let mut out = Vec::with_capacity(block.len() * self.units.len());
            for row in 0..block.len() {
                let (centre, scale) = coding(first + row);
                out.extend(self.units.iter().zip(&self.totals).enumerate().map(
                    |(at, (unit, total))| {
                        ((products.get(row, at, None) - centre * total) * unit * scale) as f32
                    },
                ));
            }
            progress.check().map(|()| out)
        };
        Ok(blocks.par_iter().zip(firsts).map(multiply).collect::<Result<Vec<_>>>()?.concat())
    }
}
