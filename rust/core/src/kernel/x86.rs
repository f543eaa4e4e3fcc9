//! The integer product in AVX-512 VNNI and in AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::Level;
use super::limbs::{CHUNK_STEPS, Line, STEP, TILE_LIMBS, TILE_ROWS};
use super::product::Sums;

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
    let table = _mm256_broadcastsi128_si256(lookup(values));
    let [first, second]: [__m256i; 2] = cast(SPREAD);
    for (lines, bytes) in tile.iter_mut().zip(packed) {
        let half = |indices| {
            let spread = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(cast(*bytes)), indices);
            let calls = _mm256_and_si256(spread, _mm256_set1_epi32(OWN_CALL));
            let lowered = _mm256_or_si256(calls, _mm256_srli_epi16::<4>(calls));
            _mm256_shuffle_epi8(table, _mm256_and_si256(lowered, _mm256_set1_epi8(15)))
        };
        lines[slot].0 = cast([half(first), half(second)]);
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
    dosages: bool,
) -> Sums {
    let mut sums = Sums::default();
    // A half-step of calls adds at most 512 to a 16-bit lane, so 63 of them fit.
    const { assert!(CHUNK_STEPS <= 63) };
    for first in (0..used).step_by(2) {
        for half in 0..2 {
            let part = if dosages {
                half_tile_avx2::<true>(rows, limbs, first, half)
            } else {
                half_tile_avx2::<false>(rows, limbs, first, half)
            };
            let pairs = sums[first..].as_flattened_mut().iter_mut().zip(part.as_flattened());
            pairs.for_each(|(sum, part)| *sum += part);
        }
    }
    sums
}

/// Two limbs by four rows, over one 32-byte half of each line.
#[target_feature(enable = "avx2")]
fn half_tile_avx2<const WIDEN_EACH_STEP: bool>(
    rows: &[[Line; TILE_ROWS]],
    limbs: &[[Line; TILE_LIMBS]],
    first: usize,
    half: usize,
) -> [[i32; TILE_ROWS]; 2] {
    let widen = |pairs| _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
    let load = |line: &Line| -> __m256i { cast(line.0.as_chunks::<32>().0[half]) };
    let mut lanes = [[_mm256_setzero_si256(); TILE_ROWS]; 2];
    for (rows, limbs) in rows.iter().zip(limbs) {
        for limb in 0..2 {
            for row in 0..TILE_ROWS {
                let pairs = _mm256_maddubs_epi16(load(&rows[row]), load(&limbs[first + limb]));
                lanes[limb][row] = if WIDEN_EACH_STEP {
                    _mm256_add_epi32(lanes[limb][row], widen(pairs))
                } else {
                    _mm256_add_epi16(lanes[limb][row], pairs)
                };
            }
        }
    }
    let mut sums = [[0; TILE_ROWS]; 2];
    for limb in 0..2 {
        let wide =
            |row: usize| if WIDEN_EACH_STEP { lanes[limb][row] } else { widen(lanes[limb][row]) };
        let (ab, cd) = (_mm256_hadd_epi32(wide(0), wide(1)), _mm256_hadd_epi32(wide(2), wide(3)));
        sums[limb] = add_halves(_mm256_hadd_epi32(ab, cd));
    }
    sums
}
