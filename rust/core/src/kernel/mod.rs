//! The inner loops, with instructions chosen at run time. All of the crate's `unsafe` is here.
//!
//! Every path gives the same bits: the sums are integers, or floats added in one fixed order.

pub mod adjusted;
pub mod bits;
pub mod bytes;
mod calls;
mod changes;
pub mod dense;
mod differences;
mod dosages;
mod gather;
pub mod gaussian;
pub(crate) mod lanes;
mod limbs;
mod lists;
pub mod logistic;
mod planes;
mod portable;
mod product;
mod shorts;
pub(crate) mod tiles;
pub mod tilt;
mod tree;
mod vectors;
pub mod weighted;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

pub use limbs::{Limbs, round_row};
pub use product::Products;
pub(crate) use vectors::prefetch;

/// An instruction set that this CPU has. Only [`Simd::available`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) enum Level {
    Portable,
    Avx2,
    Avx512,
}

impl Simd {
    /// The instruction sets of this CPU, slowest first.
    pub fn available() -> Vec<Self> {
        let levels = cfg_select! {
            target_arch = "x86_64" => x86::levels(),
            _ => vec![Level::Portable],
        };
        levels.into_iter().map(Self).collect()
    }

    /// The fastest available, unless `VERITRAIT_SIMD` names another that the CPU has.
    pub fn selected() -> Self {
        static SELECTED: LazyLock<Simd> = LazyLock::new(|| {
            let wanted = std::env::var("VERITRAIT_SIMD").unwrap_or_default();
            let available = Simd::available();
            let named = available.iter().find(|simd| simd.name() == wanted);
            *named.unwrap_or(&available[available.len() - 1])
        });
        *SELECTED
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Portable => "portable",
            Level::Avx2 => "avx2",
            Level::Avx512 => "avx512",
        }
    }

    #[cfg(target_arch = "x86_64")]
    pub(crate) fn level(self) -> Level {
        self.0
    }
}

/// Compiles a function of safe Rust once for each instruction set and calls the selected one.
///
/// The body sees `BITS`, the width of a vector: 512, 256, or 0 if unknown. Whatever it calls
/// in a hot loop must be `#[inline(always)]`, or it is compiled for the baseline CPU.
macro_rules! multiversion {
    ($(#[$doc:meta])* $vis:vis fn $name:ident($($arg:ident: $ty:ty),* $(,)?) $(-> $ret:ty)? $body:block) => {
        $(#[$doc])*
        #[allow(unsafe_code)]
        $vis fn $name($($arg: $ty),*) $(-> $ret)? {
            #[inline(always)]
            fn body<const BITS: usize>($($arg: $ty),*) $(-> $ret)? $body

            #[cfg(target_arch = "x86_64")]
            {
                use $crate::kernel::{Level, Simd};

                #[target_feature(enable = "avx512bw,avx512dq,avx512vl,avx512vpopcntdq,bmi1,bmi2,popcnt")]
                fn avx512($($arg: $ty),*) $(-> $ret)? {
                    body::<512>($($arg),*)
                }
                #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
                fn avx2($($arg: $ty),*) $(-> $ret)? {
                    body::<256>($($arg),*)
                }
                let level = Simd::selected().level();
                if level == Level::Avx512 && is_x86_feature_detected!("avx512vpopcntdq") {
                    // SAFETY: the level and the check above cover every feature enabled.
                    return unsafe { avx512($($arg),*) };
                }
                if level != Level::Portable {
                    // SAFETY: both x86 levels have every feature enabled.
                    return unsafe { avx2($($arg),*) };
                }
            }
            body::<0>($($arg),*)
        }
    };
}
pub(crate) use multiversion;
