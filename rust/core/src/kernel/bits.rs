//! Counting and gathering of 2-bit calls, 32 to a word.

use super::multiversion;

/// The low bit of every call.
pub const LOW: u64 = 0x5555_5555_5555_5555;

multiversion! {
    /// How many calls have each of the codes 1, 2 and 3.
    pub fn count_codes(words: &[u64]) -> [u32; 3] {
        let (mut low, mut all, mut both) = (0u64, 0u64, 0u64);
        for word in words {
            low += u64::from((word & LOW).count_ones());
            all += u64::from(word.count_ones());
            both += u64::from((word & (word >> 1) & LOW).count_ones());
        }
        [low - both, all - low - both, both].map(|count| count as u32)
    }
}

/// The calls wanted from one word, and where they go.
#[derive(Clone, Copy)]
pub struct Pick {
    pub word: u32,
    /// The output bit at which they start.
    pub offset: u32,
    pub mask: u64,
}

/// Packs the picked calls of `words` into `out`, which is zeroed and has a word to spare.
pub fn gather(words: &[u64], picks: &[Pick], out: &mut [u64]) {
    #[cfg(target_arch = "x86_64")]
    if super::Simd::selected().level() != super::Level::Portable {
        #[target_feature(enable = "bmi2")]
        fn with_pext(words: &[u64], picks: &[Pick], out: &mut [u64]) {
            gather_by(words, picks, out, |word, mask| std::arch::x86_64::_pext_u64(word, mask));
        }
        // SAFETY: both x86 levels have BMI2.
        return unsafe { with_pext(words, picks, out) };
    }
    gather_by(words, picks, out, extract);
}

#[inline(always)]
fn gather_by(words: &[u64], picks: &[Pick], out: &mut [u64], extract: impl Fn(u64, u64) -> u64) {
    let (mut pending, mut spilled, mut at) = (0, 0, 0);
    for pick in picks {
        let calls = extract(words[pick.word as usize], pick.mask);
        let (index, shift) = (pick.offset as usize / 64, pick.offset % 64);
        pending = std::hint::select_unpredictable(index == at, pending, spilled) | calls << shift;
        spilled = calls >> 1 >> (63 - shift);
        out[index] = pending;
        at = index;
    }
    out[at + 1] = spilled;
}

/// `pext` in software, one run of set bits at a time.
fn extract(word: u64, mut mask: u64) -> u64 {
    let (mut packed, mut filled) = (0, 0);
    while mask != 0 {
        let start = mask.trailing_zeros();
        let rest = mask & mask.wrapping_add(1 << start);
        packed |= (word & (mask ^ rest)) >> start << filled;
        filled += (mask >> start).trailing_ones();
        mask = rest;
    }
    packed
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn software_extraction_keeps_the_masked_bits(word: u64, mask in prop_oneof![any::<u64>(), Just(!0)]) {
            let kept = (0..64).rev().filter(|bit| mask >> bit & 1 == 1);
            let expected = kept.fold(0, |high, bit| high << 1 | (word >> bit & 1));
            prop_assert_eq!(super::extract(word, mask), expected);
        }
    }
}
