//! Variants in linkage equilibrium, 64 alleles at a time.

use rand::Rng;

use crate::kernel::bits::LOW;

/// A word whose bits are each set with probability `threshold` / 2^64.
///
/// Compares 64 uniform numbers with the threshold one binary digit at a time. Each digit settles
/// half of the open comparisons, so about eight random words do.
#[inline(always)]
fn bernoulli(rng: &mut impl Rng, threshold: u64) -> u64 {
    let (mut below, mut open, mut digits) = (0, !0u64, threshold);
    let mut compare = |open: &mut u64| {
        let settled = *open & rng.next_u64();
        below |= settled & (digits as i64 >> 63) as u64;
        *open ^= settled;
        digits <<= 1;
    };
    // A fixed count first, as the exit of the loop cannot be predicted.
    (0..9).for_each(|_| compare(&mut open));
    while open != 0 {
        compare(&mut open);
    }
    below
}

#[inline(always)]
fn update_words(bytes: &mut [u8], mut update: impl FnMut(u64) -> u64) {
    let (whole, tail) = bytes.as_chunks_mut::<8>();
    whole.iter_mut().for_each(|word| *word = update(u64::from_le_bytes(*word)).to_le_bytes());
    let mut last = [0; 8];
    last[..tail.len()].copy_from_slice(tail);
    tail.copy_from_slice(&update(u64::from_le_bytes(last)).to_le_bytes()[..tail.len()]);
}

fn threshold(probability: f64) -> u64 {
    (probability * 2f64.powi(64)) as u64
}

/// Writes Binomial(2, `frequency`) genotypes as .bed codes.
pub fn fill(rng: &mut impl Rng, frequency: f64, bytes: &mut [u8]) {
    let threshold = threshold(frequency);
    update_words(bytes, |_| {
        let alt = bernoulli(rng, threshold);
        let (first, second) = (alt & LOW, alt >> 1 & LOW);
        !((first | second) | (first & second) << 1)
    });
}

/// Makes each call missing with probability `share`.
pub fn blank(rng: &mut impl Rng, share: f64, bytes: &mut [u8]) {
    let threshold = threshold(share);
    update_words(bytes, |calls| {
        let lost = bernoulli(rng, threshold) & LOW;
        calls & !(lost << 1) | lost
    });
}
