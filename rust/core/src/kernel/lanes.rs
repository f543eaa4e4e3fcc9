//! Arithmetic on sixteen values, spelt out because compilers vectorise the loops around it instead.
//!
//! `BITS` must be 0, or the constant that `multiversion!` gives its body: that proves the
//! instructions exist. Every width gives the same bits.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::array::from_fn;
use std::ops::{Add, BitAnd, BitXor, Div, Mul, Shl, Shr, Sub};

#[cfg(target_arch = "x86_64")]
use bytemuck::cast;

pub(crate) const LANES: usize = 16;

/// A value for each of sixteen columns.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Lanes<const BITS: usize = 0>(pub [f32; LANES]);

#[derive(Clone, Copy)]
pub(super) struct Words<const BITS: usize>(pub [u32; LANES]);

/// `$portable` in each lane, or the instruction that does the same.
macro_rules! each_lane {
    ($avx512:ident, $avx2:ident, $portable:expr, $($operand:expr),+) => {{
        #[cfg(target_arch = "x86_64")]
        if BITS == 512 {
            // SAFETY: see the module's note on `BITS`.
            return Self(cast(unsafe { $avx512($(cast($operand)),+) }));
        } else if BITS == 256 {
            // SAFETY: as above.
            return Self(cast(unsafe {
                [
                    $avx2($(cast(cast::<_, [[u32; 8]; 2]>($operand)[0])),+),
                    $avx2($(cast(cast::<_, [[u32; 8]; 2]>($operand)[1])),+),
                ]
            }));
        }
        Self(from_fn(|lane| $portable($($operand[lane]),+)))
    }};
}

impl<const BITS: usize> Lanes<BITS> {
    #[inline(always)]
    pub fn splat(value: f32) -> Self {
        Self([value; LANES])
    }

    /// The same values, for other instructions.
    #[inline(always)]
    pub fn to<const OTHER: usize>(self) -> Lanes<OTHER> {
        Lanes(self.0)
    }

    #[inline(always)]
    pub fn of(integers: [i32; LANES]) -> Self {
        each_lane!(_mm512_cvtepi32_ps, _mm256_cvtepi32_ps, |x| x as f32, integers)
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        each_lane!(_mm512_max_ps, _mm256_max_ps, |a, b| if a > b { a } else { b }, self.0, other.0)
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        each_lane!(_mm512_sqrt_ps, _mm256_sqrt_ps, f32::sqrt, self.0)
    }

    /// `self x factor + sum`, rounded once.
    #[inline(always)]
    pub fn mul_add(self, factor: f32, sum: Self) -> Self {
        each_lane!(_mm512_fmadd_ps, _mm256_fmadd_ps, f32::mul_add, self.0, [factor; LANES], sum.0)
    }
}

impl<const BITS: usize> Words<BITS> {
    /// Each word is two signed halves. Gives the sum of their two products.
    #[inline(always)]
    pub fn pair_products(self, other: Self) -> Self {
        let portable = |a: u32, b: u32| {
            let ([a, b], [c, d]): ([i16; 2], [i16; 2]) = (bytemuck::cast(a), bytemuck::cast(b));
            (i32::from(a) * i32::from(c) + i32::from(b) * i32::from(d)).cast_unsigned()
        };
        each_lane!(_mm512_madd_epi16, _mm256_madd_epi16, portable, self.0, other.0)
    }

    #[inline(always)]
    pub fn wrapping_add(self, other: Self) -> Self {
        each_lane!(_mm512_add_epi32, _mm256_add_epi32, u32::wrapping_add, self.0, other.0)
    }
}

macro_rules! operator {
    ($kind:ident of $scalar:ty: $name:ident, $method:ident, $avx512:ident, $avx2:ident) => {
        impl<const BITS: usize> $name for $kind<BITS> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                each_lane!($avx512, $avx2, <$scalar as $name>::$method, self.0, other.0)
            }
        }

        impl<const BITS: usize> $name<$scalar> for $kind<BITS> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: $scalar) -> Self {
                self.$method(Self([other; LANES]))
            }
        }
    };
}
operator!(Lanes of f32: Add, add, _mm512_add_ps, _mm256_add_ps);
operator!(Lanes of f32: Sub, sub, _mm512_sub_ps, _mm256_sub_ps);
operator!(Lanes of f32: Mul, mul, _mm512_mul_ps, _mm256_mul_ps);
operator!(Lanes of f32: Div, div, _mm512_div_ps, _mm256_div_ps);
operator!(Words of u32: BitAnd, bitand, _mm512_and_si512, _mm256_and_si256);
operator!(Words of u32: BitXor, bitxor, _mm512_xor_si512, _mm256_xor_si256);
operator!(Words of u32: Shl, shl, _mm512_sllv_epi32, _mm256_sllv_epi32);
operator!(Words of u32: Shr, shr, _mm512_srlv_epi32, _mm256_srlv_epi32);
