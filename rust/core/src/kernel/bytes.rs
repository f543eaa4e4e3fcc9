//! Products of rows of signed bytes with a vector of floats, and with each other.

use super::lanes::{LANES, Words};
use super::multiversion;
use super::vectors::fuse_f32;

/// The most samples that [`add_products`] takes at a time.
pub const STRETCH: usize = 2048;
/// Sums in flight, which hide the latency of a multiply-add.
const CHAINS: usize = 4;

/// Spelt out as in `vectors`, whose note on `BITS` applies: compilers convert one byte at a time.
#[inline(always)]
fn widened<const BITS: usize>(bytes: &[i8; LANES]) -> [f32; LANES] {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::*;

        use bytemuck::cast;

        let low: __m128i = cast(*bytes);
        if BITS == 512 {
            // SAFETY: `BITS` proves that the instructions exist.
            return cast(unsafe { _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(low)) });
        } else if BITS == 256 {
            // SAFETY: as above.
            return cast(unsafe {
                let high = _mm_srli_si128::<8>(low);
                [
                    _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(low)),
                    _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(high)),
                ]
            });
        }
    }
    bytes.map(f32::from)
}

multiversion! {
    pub fn dot(row: &[i8], values: &[f32]) -> f64 {
        let bytes = row.as_chunks::<LANES>().0.as_chunks::<CHAINS>().0;
        let floats = values.as_chunks::<LANES>().0.as_chunks::<CHAINS>().0;
        let mut sums = [[0.0; LANES]; CHAINS];
        for (bytes, floats) in bytes.iter().zip(floats) {
            for at in 0..CHAINS {
                fuse_f32::<BITS>(&mut sums[at], &widened::<BITS>(&bytes[at]), &floats[at]);
            }
        }
        let rest = bytes.len() * CHAINS * LANES..row.len();
        let last: f32 = rest.map(|at| f32::from(row[at]) * values[at]).sum();
        sums.iter().map(|sum| f64::from(sum.iter().sum::<f32>())).sum::<f64>() + f64::from(last)
    }
}

multiversion! {
    /// `sums += weight x row`.
    pub fn add_scaled(sums: &mut [f32], row: &[i8], weight: f32) {
        let (whole_sums, last_sums) = sums.as_chunks_mut::<LANES>();
        let (bytes, last_bytes) = row.as_chunks::<LANES>();
        for (sum, bytes) in whole_sums.iter_mut().zip(bytes) {
            fuse_f32::<BITS>(sum, &widened::<BITS>(bytes), &[weight; LANES]);
        }
        for (sum, byte) in last_sums.iter_mut().zip(last_bytes) {
            *sum += weight * f32::from(*byte);
        }
    }
}

/// Part of a row, widened to 16 bits and padded with zeros.
#[repr(align(64))]
#[derive(Clone)]
struct Stretch([[u32; LANES]; STRETCH / 2 / LANES]);

multiversion! {
    /// Adds each pair's product to `sums`, which are square. Only the lower triangle is complete.
    pub fn add_products(rows: &[&[i8]], sums: &mut [i64]) {
        let zeros = Stretch([[0; LANES]; _]);
        let mut wide = vec![zeros; rows.len().next_multiple_of(CHAINS)];
        for (wide, row) in wide.iter_mut().zip(rows) {
            let halves: &mut [i16] = bytemuck::cast_slice_mut(&mut wide.0);
            halves.iter_mut().zip(*row).for_each(|(half, byte)| *half = i16::from(*byte));
        }
        for (first, columns) in (0..).step_by(CHAINS).zip(wide.as_chunks::<CHAINS>().0) {
            for (row, sums) in wide.iter().zip(sums.chunks_exact_mut(rows.len())).skip(first) {
                let mut lanes = [Words::<BITS>([0; LANES]); CHAINS];
                for (step, words) in row.0.iter().enumerate() {
                    for at in 0..CHAINS {
                        let products = Words(*words).pair_products(Words(columns[at].0[step]));
                        lanes[at] = lanes[at].wrapping_add(products);
                    }
                }
                for (sum, lanes) in sums[first..].iter_mut().zip(lanes) {
                    *sum += i64::from(lanes.0.into_iter().fold(0, u32::wrapping_add).cast_signed());
                }
            }
        }
    }
}

multiversion! {
    /// The sum of squared deviations from the row's mean.
    pub fn spread(row: &[i8]) -> f64 {
        let mut sum = 0;
        let mut squares = 0;
        // So few squares fit in 32 bits.
        for bytes in row.chunks(1 << 16) {
            sum += i128::from(bytes.iter().map(|x| i32::from(*x)).sum::<i32>());
            squares += i128::from(bytes.iter().map(|x| i32::from(*x).pow(2)).sum::<i32>());
        }
        (squares * row.len() as i128 - sum * sum) as f64 / row.len() as f64
    }
}
