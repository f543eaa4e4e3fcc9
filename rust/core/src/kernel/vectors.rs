//! Steps on 64 bytes that compilers do not find: multiply-adds, expanding calls, prefetching.
//!
//! `BITS` must be the constant that `multiversion!` gives its body: that proves the instructions exist.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

#[cfg(target_arch = "x86_64")]
use bytemuck::cast;

use super::shorts::Vector;

macro_rules! fuse {
    ($name:ident, $lanes:ty, $half:ty, $fma512:ident, $fma256:ident) => {
        /// `sum += first x second`, lane by lane.
        #[inline(always)]
        pub(super) fn $name<const BITS: usize>(sum: &mut $lanes, first: &$lanes, second: &$lanes) {
            #[cfg(target_arch = "x86_64")]
            if BITS == 512 {
                // SAFETY: see the module's note on `BITS`.
                *sum = cast(unsafe { $fma512(cast(*first), cast(*second), cast(*sum)) });
                return;
            } else if BITS == 256 {
                let (a, b, c): ([$half; 2], [$half; 2], [$half; 2]) =
                    (cast(*first), cast(*second), cast(*sum));
                // SAFETY: as above.
                *sum = cast(unsafe { [$fma256(a[0], b[0], c[0]), $fma256(a[1], b[1], c[1])] });
                return;
            }
            for lane in 0..sum.len() {
                sum[lane] = first[lane].mul_add(second[lane], sum[lane]);
            }
        }
    };
}
fuse!(fuse_f32, [f32; 16], __m256, _mm512_fmadd_ps, _mm256_fmadd_ps);
fuse!(fuse_f64, [f64; 8], __m256d, _mm512_fmadd_pd, _mm256_fmadd_pd);

/// Multiplies short by short, and adds each pair of neighbouring products to a lane of `sums`.
#[inline(always)]
pub(super) fn add_pairs<const BITS: usize>(
    sums: &mut [i32; 16],
    first: &[i16; 32],
    second: &[i16; 32],
) {
    #[cfg(target_arch = "x86_64")]
    if BITS == 512 {
        // SAFETY: see the module's note on `BITS`.
        *sums = cast(unsafe {
            _mm512_add_epi32(cast(*sums), _mm512_madd_epi16(cast(*first), cast(*second)))
        });
        return;
    } else if BITS == 256 {
        let [a, b, c]: [[__m256i; 2]; 3] = [cast(*first), cast(*second), cast(*sums)];
        // SAFETY: as above.
        *sums = cast(unsafe {
            [
                _mm256_add_epi32(c[0], _mm256_madd_epi16(a[0], b[0])),
                _mm256_add_epi32(c[1], _mm256_madd_epi16(a[1], b[1])),
            ]
        });
        return;
    }
    for (lane, sum) in sums.iter_mut().enumerate() {
        let product = |at: usize| i32::from(first[at]) * i32::from(second[at]);
        *sum += product(2 * lane) + product(2 * lane + 1);
    }
}

/// Likewise where only the lanes' total matters, so that AVX2 needs one register and not two.
#[inline(always)]
pub(super) fn add_dot<const BITS: usize>(
    sums: &mut [i32; 16],
    first: &[i16; 32],
    second: &[i16; 32],
) {
    #[cfg(target_arch = "x86_64")]
    if BITS == 256 {
        let [a, b, c]: [[__m256i; 2]; 3] = [cast(*first), cast(*second), cast(*sums)];
        // SAFETY: see the module's note on `BITS`.
        *sums = cast(unsafe {
            let half = _mm256_add_epi32(c[0], _mm256_madd_epi16(a[0], b[0]));
            [_mm256_add_epi32(half, _mm256_madd_epi16(a[1], b[1])), c[1]]
        });
        return;
    }
    add_pairs::<BITS>(sums, first, second);
}

/// The four calls of each .bed byte. A missing one is a NaN whose sign bit is set.
pub(super) static EXPANDED: [[f64; 4]; 256] = {
    let values = [2.0, f64::from_bits(u64::MAX), 1.0, 0.0];
    let mut table = [[0.0; 4]; 256];
    let mut at = 0;
    while at < 1024 {
        table[at / 4][at % 4] = values[(at / 4) >> (at % 4 * 2) & 3];
        at += 1;
    }
    table
};

/// The eight calls from `first` in `word`, as floats. `values` has each code's, twice over.
#[inline(always)]
pub(super) fn expand<const BITS: usize>(word: u64, first: u64, values: &[f64; 8]) -> [f64; 8] {
    let shifts: [u64; 8] = [0, 2, 4, 6, 8, 10, 12, 14];
    #[cfg(target_arch = "x86_64")]
    if BITS == 512 {
        // SAFETY: see the module's note on `BITS`.
        return cast(unsafe {
            let shifts = _mm512_add_epi64(cast(shifts), _mm512_set1_epi64(2 * first as i64));
            let codes = _mm512_srlv_epi64(_mm512_set1_epi64(word as i64), shifts);
            _mm512_permutexvar_pd(codes, cast(*values))
        });
    } else if BITS == 256 {
        let fill: __m256d = cast([values[1]; 4]);
        let bytes = word >> (2 * first);
        let low: __m256d = cast(EXPANDED[bytes as usize & 255]);
        let high: __m256d = cast(EXPANDED[bytes as usize >> 8 & 255]);
        // SAFETY: as above.
        return cast(unsafe {
            [_mm256_blendv_pd(low, fill, low), _mm256_blendv_pd(high, fill, high)]
        });
    }
    shifts.map(|shift| values[(word >> (2 * first + shift) & 7) as usize])
}

/// Asks for `values` to be brought into cache.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for line in values.chunks(64 / size_of::<T>()).chain(values.rchunks(1).take(1)) {
        // SAFETY: every x86-64 CPU has SSE, and a prefetch cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = values;
}

/// Likewise, but into the second-level cache, for values that are not needed at once.
#[inline(always)]
pub(super) fn prefetch_far<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for value in values.iter().step_by(64 / size_of::<T>()) {
        // SAFETY: as above.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(value).cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = values;
}

/// Reads a little of each vector. Unlike a prefetch, that leaves all of them in cache.
#[inline(always)]
pub(super) fn touch(vectors: &[Vector]) {
    std::hint::black_box(vectors.iter().fold(0, |all, vector| all | vector.0[0]));
}
