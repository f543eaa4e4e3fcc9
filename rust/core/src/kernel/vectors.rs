//! Steps on 64 bytes that compilers do not find: fused multiply-add, expanding calls, prefetching.
//!
//! `BITS` must be the constant that `multiversion!` gives its body: that proves the instructions exist.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

#[cfg(target_arch = "x86_64")]
use bytemuck::cast;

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
