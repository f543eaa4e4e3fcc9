//! A locus's genotypes at one byte each, so that its LD can be applied without being formed.
//!
//! A matrix has a row for each variant. Calls are exact, and dosages within 1/126.

use rayon::prelude::*;

use super::Piece;
use crate::genotypes::Row;
use crate::kernel::bytes;
use crate::{Progress, Result};

/// The bytes' steps to an allele.
const UNIT: f64 = 63.0;
/// Samples whose sums stay in the cache while every variant is added.
const STRETCH: usize = 8192;
/// Variants that share each reading of a stretch of values.
const TOGETHER: usize = 8;

/// Writes each genotype less its variant's rounded mean, and 0 where it is missing.
///
/// Returns each row's sum of squared deviations.
pub fn fill(piece: &Piece, matrix: &mut [i8], progress: &Progress) -> Result<Vec<f64>> {
    let samples = piece.samples.len();
    let subset = piece.as_subset();
    let block_size = piece.source.block_size();
    let fill_block = |(variants, rows): (&[u32], &mut [i8])| {
        let whole = piece.source.read(variants)?;
        let chosen = subset.as_ref().map(|subset| whole.select(subset));
        let block = chosen.as_deref().unwrap_or(&whole);
        let fill_row = |everyone: &mut Vec<i8>, (genotypes, row): (Row, &mut [i8])| {
            let centre = (UNIT * genotypes.tally().mean()).round();
            // NaN casts to 0.
            let byte = |dosage: f64| ((UNIT * dosage + 0.5).floor() - centre) as i8;
            if subset.is_some() {
                genotypes.write(row, byte);
            } else {
                everyone.resize(block.samples(), 0);
                genotypes.write(everyone, byte);
                for (out, place) in row.iter_mut().zip(piece.samples) {
                    *out = *everyone.get(*place as usize).unwrap_or(&0);
                }
            }
            bytes::spread(row)
        };
        let genotypes: Vec<Row> = block.rows().collect();
        let pairs = genotypes.into_par_iter().zip(rows.par_chunks_exact_mut(samples));
        let spreads: Vec<f64> = pairs.map_init(Vec::new, fill_row).collect();
        progress.advance(variants.len()).map(|()| spreads)
    };
    let rows = matrix.par_chunks_mut(block_size * samples);
    let blocks = piece.variants.par_chunks(block_size).zip(rows).map(fill_block);
    Ok(blocks.collect::<Result<Vec<_>>>()?.concat())
}

/// By variant, its product with each row of `values`. Both have a column for each of the `samples`.
pub fn over_samples(matrix: &[i8], values: &[f32], samples: usize) -> Vec<f64> {
    let count = values.len() / samples;
    let multiply = |rows: &[i8]| {
        let mut sums = vec![0.0; rows.len() / samples * count];
        for start in (0..samples).step_by(STRETCH) {
            let span = start..samples.min(start + STRETCH);
            for (at, values) in values.chunks_exact(samples).enumerate() {
                for (row, sums) in rows.chunks_exact(samples).zip(sums.chunks_exact_mut(count)) {
                    sums[at] += bytes::dot(&row[span.clone()], &values[span.clone()]);
                }
            }
        }
        sums
    };
    matrix.par_chunks(TOGETHER * samples).flat_map_iter(multiply).collect()
}

/// The square matrix of the `rows`' products, about their means.
pub fn cross_products(rows: &[&[i8]]) -> Vec<f64> {
    let samples = rows.first().map_or(0, |row| row.len());
    // Its products are the other rows' sums.
    let ones = vec![1; samples];
    let side = rows.len() + 1;
    let add_stretch = |mut sums: Vec<i64>, start: usize| {
        let span = start..samples.min(start + bytes::STRETCH);
        let all = rows.iter().copied().chain([&ones[..]]);
        bytes::add_products(&all.map(|row| &row[span.clone()]).collect::<Vec<_>>(), &mut sums);
        sums
    };
    let zeros = || vec![0; side * side];
    let starts = (0..samples).into_par_iter().step_by(bytes::STRETCH);
    let sums = starts
        .fold(zeros, add_stretch)
        .reduce(zeros, |first, second| first.iter().zip(second).map(|(a, b)| a + b).collect());
    let sum = |a: usize, b: usize| sums[a.max(b) * side + a.min(b)] as f64;
    let centred = |a, b| sum(a, b) - sum(a, rows.len()) * sum(b, rows.len()) / samples as f64;
    (0..rows.len().pow(2)).map(|at| centred(at / rows.len(), at % rows.len())).collect()
}

/// Each sample's product with `weights`. A variant whose weight is zero costs nothing.
pub fn over_variants(matrix: &[i8], weights: &[f32]) -> Vec<f32> {
    let samples = matrix.len() / weights.len();
    let mut sums = vec![0.0; samples];
    sums.par_chunks_mut(STRETCH).enumerate().for_each(|(index, sums)| {
        for (row, weight) in matrix.chunks_exact(samples).zip(weights) {
            if *weight != 0.0 {
                bytes::add_scaled(sums, &row[index * STRETCH..][..sums.len()], *weight);
            }
        }
    });
    sums
}
