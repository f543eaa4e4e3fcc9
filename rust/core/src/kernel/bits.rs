//! Counting and gathering of 2-bit calls, 32 to a word.

use super::multiversion;

/// The low bit of every call.
pub const LOW: u64 = 0x5555_5555_5555_5555;

multiversion! {
    /// How many calls have each of the codes 1, 2 and 3. The words are even in number.
    pub fn count_codes(words: &[u64]) -> [u32; 3] {
        let (first, second) = words.split_at(words.len() / 2);
        assert_eq!(first.len(), second.len());
        let mut counts = [0u64; 3];
        // Two words' low bits fill one word, which halves the counting.
        for (a, b) in first.iter().zip(second) {
            let low = a & LOW | (b & LOW) << 1;
            let high = a >> 1 & LOW | b & !LOW;
            counts[0] += u64::from(low.count_ones());
            counts[1] += u64::from(high.count_ones());
            counts[2] += u64::from((low & high).count_ones());
        }
        let [low, high, both] = counts;
        [low - both, high - both, both].map(|count| count as u32)
    }
}

/// The code of one sample's call.
#[inline(always)]
pub fn code(words: &[u64], sample: u32) -> usize {
    (words[sample as usize / 32] >> (sample % 32 * 2) & 3) as usize
}

#[inline(always)]
pub fn set_code(words: &mut [u64], sample: u32, code: u64) {
    let (word, shift) = (&mut words[sample as usize / 32], sample % 32 * 2);
    *word = *word & !(3 << shift) | code << shift;
}

/// Zeroes whatever follows the first `calls` calls.
pub fn clear_from(words: &mut [u64], calls: usize) {
    words[calls / 32] &= (1 << (calls % 32 * 2)) - 1;
    words[calls / 32 + 1..].fill(0);
}

/// The calls whose low bit `flags` sets, in order.
#[inline(always)]
pub fn flagged(words: &[u64], flags: impl Fn(u64) -> u64) -> Vec<u32> {
    let mut samples = Vec::new();
    for (words, first) in words.chunks(64).zip((0..).step_by(64 * 32)) {
        // Marking the words first, without a branch, halves the mispredictions.
        let mark = |(at, word): (usize, &u64)| u64::from(flags(*word) != 0) << at;
        let mut holders = words.iter().enumerate().map(mark).fold(0, |all, one| all | one);
        while holders != 0 {
            let index = holders.trailing_zeros();
            let mut rest = flags(words[index as usize]);
            while rest != 0 {
                samples.push(first + index * 32 + rest.trailing_zeros() / 2);
                rest &= rest - 1;
            }
            holders &= holders - 1;
        }
    }
    samples
}

/// One bit for each of `calls` calls: `rule` of its low and its high bit.
///
/// Two words of calls interleave into one word of the plane.
#[inline(always)]
pub fn plane(words: &[u64], calls: usize, rule: impl Fn(u64, u64) -> u64) -> Vec<u64> {
    let tail = |half: usize| {
        let last = (calls + 63) % 64 + 1;
        ((1u128 << (2 * last.saturating_sub(32 * half).min(32))) - 1) as u64 & LOW
    };
    // A plain loop, as `collect` is not inlined and so would miss the caller's instructions.
    let mut plane = vec![0; calls.div_ceil(64)];
    for (bits, [a, b]) in plane.iter_mut().zip(words.as_chunks().0) {
        *bits = rule(a & LOW | (b & LOW) << 1, a >> 1 & LOW | b & !LOW);
    }
    plane.last_mut().into_iter().for_each(|last| *last &= tail(0) | tail(1) << 1);
    plane
}

/// How many bits two planes have in common.
#[inline(always)]
pub fn shared(first: &[u64], second: &[u64]) -> u32 {
    let mut count = 0u64;
    for (a, b) in first.iter().zip(second) {
        count += u64::from((a & b).count_ones());
    }
    count as u32
}

/// Transposes 32 x 32 calls in each of four lanes, by swapping ever smaller corners.
#[inline(always)]
pub fn transpose(tile: &mut [[u64; 4]; 32]) {
    let mut mask = u64::MAX >> 32;
    for half in [16, 8, 4, 2, 1] {
        for pair in tile.chunks_exact_mut(2 * half) {
            let (upper, lower) = pair.split_at_mut(half);
            for (a, b) in upper.as_flattened_mut().iter_mut().zip(lower.as_flattened_mut()) {
                let swapped = (*a >> (2 * half) ^ *b) & mask;
                *a ^= swapped << (2 * half);
                *b ^= swapped;
            }
        }
        mask ^= mask << half;
    }
}

/// The calls wanted from one word, and where they go.
#[derive(Clone, Copy)]
pub struct Pick {
    pub word: u32,
    /// The bit of an output word at which they start.
    pub shift: u8,
    /// Whether they reach its end.
    pub fills_word: bool,
    pub mask: u64,
}

/// Packs the picked calls of each row into its output, which is zeroed and has a word to spare.
///
/// Several rows at a time share the work of finding where the calls go.
pub fn gather<const ROWS: usize>(rows: [&[u64]; ROWS], picks: &[Pick], outs: [&mut [u64]; ROWS]) {
    #[cfg(target_arch = "x86_64")]
    if super::Simd::selected().level() != super::Level::Portable {
        #[target_feature(enable = "bmi1,bmi2,popcnt")]
        fn with_pext<const ROWS: usize>(
            rows: [&[u64]; ROWS],
            picks: &[Pick],
            outs: [&mut [u64]; ROWS],
        ) {
            gather_by(rows, picks, outs, |word, mask| std::arch::x86_64::_pext_u64(word, mask));
        }
        // SAFETY: both x86 levels have these.
        return unsafe { with_pext(rows, picks, outs) };
    }
    gather_by(rows, picks, outs, extract);
}

#[inline(always)]
fn gather_by<const ROWS: usize>(
    rows: [&[u64]; ROWS],
    picks: &[Pick],
    outs: [&mut [u64]; ROWS],
    extract: impl Fn(u64, u64) -> u64,
) {
    // With the lengths known to be equal, one bounds check serves every row.
    let (words, room) = (rows[0].len(), outs[0].len());
    let (rows, mut outs) = (rows.map(|row| &row[..words]), outs.map(|out| &mut out[..room]));
    let mut filled = 0;
    let mut pending = [0; ROWS];
    for pick in picks {
        let mut calls = [0; ROWS];
        for row in 0..ROWS {
            calls[row] = extract(rows[row][pick.word as usize], pick.mask);
            pending[row] |= calls[row] << pick.shift;
        }
        if pick.fills_word {
            for row in 0..ROWS {
                outs[row][filled] = pending[row];
                // What did not fit. One shift cannot be by 64.
                pending[row] = calls[row] >> 1 >> (63 - pick.shift);
            }
            filled += 1;
        }
    }
    outs.iter_mut().zip(pending).for_each(|(out, word)| out[filled] = word);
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
