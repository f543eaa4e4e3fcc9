//! The product of calls in AVX-512 VNNI and in AVX2.

// The loops index several fixed-size arrays at once, and must unroll into registers.
#![allow(clippy::needless_range_loop)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::Level;
use super::calls::Sums;
use super::limbs::{CHUNK_STEPS, Line, STEP, TILE_LIMBS, TILE_ROWS};

/// The most steps that AVX2 multiplies at a time. CPUs with only AVX2 have smaller caches, too.
pub(super) const AVX2_STEPS: usize = CHUNK_STEPS / 2;

pub(super) fn levels() -> Vec<Level> {
    macro_rules! has {
        ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    let mut levels = vec![Level::Portable];
    if has!("avx2", "fma", "bmi1", "bmi2", "popcnt") {
        levels.push(Level::Avx2);
        if has!("avx512bw", "avx512dq", "avx512vl", "avx512vnni") {
            levels.push(Level::Avx512);
        }
    }
    levels
}

/// Shuffle indices that repeat each packed byte four times.
const SPREAD: [u8; STEP] = {
    let mut indices = [0; STEP];
    let mut lane = 0;
    while lane < STEP {
        indices[lane] = lane as u8 / 4;
        lane += 1;
    }
    indices
};
/// Keeps one call in each of the four copies.
const OWN_CALL: i32 = 0xC030_0C03_u32 as i32;

/// Maps a call to its value, whether it sits in the low or the high half of a nibble.
fn lookup([a, b, c, d]: [u8; 4]) -> __m128i {
    cast([a, b, c, d, b, 0, 0, 0, c, 0, 0, 0, d, 0, 0, 0])
}

#[target_feature(enable = "avx512bw")]
pub(super) fn unpack_avx512(
    packed: &[[u8; STEP / 4]],
    values: [u8; 4],
    tile: &mut [[Line; TILE_ROWS]],
    slot: usize,
) {
    let table = _mm512_broadcast_i32x4(lookup(values));
    for (lines, bytes) in tile.iter_mut().zip(packed) {
        let spread = _mm512_shuffle_epi8(_mm512_broadcast_i32x4(cast(*bytes)), cast(SPREAD));
        let calls = _mm512_and_si512(spread, _mm512_set1_epi32(OWN_CALL));
        let lowered = _mm512_or_si512(calls, _mm512_srli_epi16::<4>(calls));
        let nibbles = _mm512_and_si512(lowered, _mm512_set1_epi8(15));
        lines[slot].0 = cast(_mm512_shuffle_epi8(table, nibbles));
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn unpack_avx2(
    packed: &[[u8; STEP / 4]],
    values: [u8; 4],
    tile: &mut [[Line; TILE_ROWS]],
    slot: usize,
) {
    // A nibble holds two calls, and there is a table for each.
    let even: __m256i = cast([values; 8]);
    let odd: __m256i = cast([values.map(|value| [value; 4]); 2]);
    // Each byte gets 16 bits, in the order that the last step's interleaving undoes.
    let order = [0u16, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15];
    let widening = _mm256_or_si256(cast(order), _mm256_set1_epi16(i16::MIN));
    for (lines, bytes) in tile.iter_mut().zip(packed) {
        let wide = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(cast(*bytes)), widening);
        let both = _mm256_or_si256(wide, _mm256_slli_epi16::<4>(wide));
        let nibbles = _mm256_and_si256(both, _mm256_set1_epi8(15));
        let first = _mm256_shuffle_epi8(even, nibbles);
        let second = _mm256_shuffle_epi8(odd, nibbles);
        lines[slot].0 =
            cast([_mm256_unpacklo_epi8(first, second), _mm256_unpackhi_epi8(first, second)]);
    }
}

#[target_feature(enable = "avx512bw,avx512vnni")]
pub(super) fn multiply_avx512(
    rows: &[[Line; TILE_ROWS]],
    limbs: &[[Line; TILE_LIMBS]],
    used: usize,
) -> Sums {
    match used {
        ..=2 => tile_avx512::<2>(rows, limbs),
        3..=4 => tile_avx512::<4>(rows, limbs),
        _ => tile_avx512::<6>(rows, limbs),
    }
}

#[target_feature(enable = "avx512bw,avx512vnni")]
fn tile_avx512<const USED: usize>(
    rows: &[[Line; TILE_ROWS]],
    limbs: &[[Line; TILE_LIMBS]],
) -> Sums {
    let mut lanes = [[_mm512_setzero_si512(); TILE_ROWS]; USED];
    for (rows, limbs) in rows.iter().zip(limbs) {
        for limb in 0..USED {
            for row in 0..TILE_ROWS {
                let (g, x) = (cast(rows[row].0), cast(limbs[limb].0));
                lanes[limb][row] = _mm512_dpbusd_epi32(lanes[limb][row], g, x);
            }
        }
    }
    let pair = |a, b| _mm512_add_epi32(_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
    let mut sums = Sums::default();
    for limb in 0..USED {
        let [a, b, c, d] = lanes[limb];
        let (ab, cd) = (pair(a, b), pair(c, d));
        let all = _mm512_add_epi32(_mm512_unpacklo_epi64(ab, cd), _mm512_unpackhi_epi64(ab, cd));
        let (low, high) = (_mm512_castsi512_si256(all), _mm512_extracti64x4_epi64::<1>(all));
        sums[limb] = add_halves(_mm256_add_epi32(low, high));
    }
    sums
}

#[target_feature(enable = "avx2")]
fn add_halves(lanes: __m256i) -> [i32; 4] {
    cast(_mm_add_epi32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256::<1>(lanes)))
}

#[target_feature(enable = "avx2")]
pub(super) fn multiply_avx2(
    rows: &[[Line; TILE_ROWS]],
    limbs: &[[Line; TILE_LIMBS]],
    used: usize,
) -> Sums {
    // Half a step adds at most 2 x 256 to a 16-bit lane, which holds 128 times 256.
    const { assert!(2 * AVX2_STEPS * 2 < 128) };
    assert!(rows.len() <= AVX2_STEPS);
    let mut sums = Sums::default();
    for (pair, sums) in sums.as_chunks_mut().0[..used.div_ceil(2)].iter_mut().enumerate() {
        let mut lanes = [[_mm256_setzero_si256(); TILE_ROWS]; 2];
        for step in 0..rows.len().min(limbs.len()) {
            add_half_step(&mut lanes, &rows[step], &limbs[step].as_chunks().0[pair], 0);
            add_half_step(&mut lanes, &rows[step], &limbs[step].as_chunks().0[pair], 1);
        }
        *sums = [add_lanes(lanes[0]), add_lanes(lanes[1])];
    }
    sums
}

/// Sums in 16 bits, for a pair of limbs by four rows.
type Lanes = [[__m256i; TILE_ROWS]; 2];

#[inline]
#[target_feature(enable = "avx2")]
fn add_half_step(lanes: &mut Lanes, rows: &[Line; TILE_ROWS], limbs: &[Line; 2], half: usize) {
    let load = |line: &Line| -> __m256i { cast(line.0.as_chunks::<32>().0[half]) };
    for row in 0..TILE_ROWS {
        for limb in 0..2 {
            let pairs = _mm256_maddubs_epi16(load(&rows[row]), load(&limbs[limb]));
            lanes[limb][row] = _mm256_add_epi16(lanes[limb][row], pairs);
        }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn add_lanes([a, b, c, d]: [__m256i; TILE_ROWS]) -> [i32; TILE_ROWS] {
    let wide = |lanes| _mm256_madd_epi16(lanes, _mm256_set1_epi16(1));
    let first = _mm256_hadd_epi32(wide(a), wide(b));
    let second = _mm256_hadd_epi32(wide(c), wide(d));
    add_halves(_mm256_hadd_epi32(first, second))
}
