//! Variants in linkage equilibrium, 2,048 alleles at a time.

use rand::Rng;

use crate::kernel::bits::LOW;
use crate::kernel::multiversion;

const LANES: usize = 32;
type Words = [u64; LANES];

/// xoshiro256++ generators (Blackman and Vigna 2021), laid out to advance together in vectors.
struct Generators([Words; 4]);

impl Generators {
    fn new(rng: &mut dyn Rng) -> Self {
        Self(std::array::from_fn(|_| std::array::from_fn(|_| rng.next_u64())))
    }

    #[inline(always)]
    fn next(&mut self, lane: usize) -> u64 {
        let [a, b, c, d] = [self.0[0][lane], self.0[1][lane], self.0[2][lane], self.0[3][lane]];
        [self.0[0][lane], self.0[1][lane]] = [a ^ b ^ d, a ^ b ^ c];
        [self.0[2][lane], self.0[3][lane]] = [a ^ c ^ (b << 17), (b ^ d).rotate_left(45)];
        a.wrapping_add(d).rotate_left(23).wrapping_add(a)
    }

    /// Words whose bits are each set with probability `threshold` / 2^64.
    ///
    /// Compares a uniform number for each bit with the threshold, one binary digit at a time. Each
    /// digit settles half of the open comparisons, so about twelve rounds do.
    #[inline(always)]
    fn bernoulli(&mut self, mut threshold: u64) -> Words {
        let (mut below, mut open) = ([0; LANES], [!0; LANES]);
        while open.iter().fold(0, |any, word| any | word) != 0 {
            for lane in 0..LANES {
                for place in 0..4 {
                    let settled = open[lane] & self.next(lane);
                    below[lane] |= settled & ((threshold << place) as i64 >> 63) as u64;
                    open[lane] ^= settled;
                }
            }
            threshold <<= 4;
        }
        below
    }
}

multiversion! {
    /// Words enough for `bytes` bytes, with each bit set with that probability.
    fn random_bits(rng: &mut dyn Rng, probability: f64, bytes: usize) -> Vec<Words> {
        let (mut generators, threshold) = (Generators::new(rng), (probability * 2f64.powi(64)) as u64);
        let mut words = vec![[0; LANES]; bytes.div_ceil(8 * LANES)];
        for words in &mut words {
            *words = generators.bernoulli(threshold);
        }
        words
    }
}

fn combine(rng: &mut dyn Rng, probability: f64, bytes: &mut [u8], rule: impl Fn(u8, u8) -> u8) {
    let words = random_bits(rng, probability, bytes.len());
    let bits: &[u8] = bytemuck::cast_slice(&words);
    bytes.iter_mut().zip(bits).for_each(|(byte, bits)| *byte = rule(*byte, *bits));
}

/// Writes Binomial(2, `frequency`) genotypes as .bed codes.
pub fn fill(rng: &mut dyn Rng, frequency: f64, bytes: &mut [u8]) {
    combine(rng, frequency, bytes, |_, alt| {
        let (first, second) = (alt & LOW as u8, alt >> 1 & LOW as u8);
        !((first | second) | (first & second) << 1)
    });
}

/// Makes each call missing with probability `share`.
pub fn blank(rng: &mut dyn Rng, share: f64, bytes: &mut [u8]) {
    combine(rng, share, bytes, |calls, bits| {
        let lost = bits & LOW as u8;
        calls & !(lost << 1) | lost
    });
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn a_lane_is_the_reference_generator() {
        let mut generators = Generators::new(&mut Xoshiro256PlusPlus::seed_from_u64(1));
        let mut reference =
            Xoshiro256PlusPlus::from_seed(bytemuck::cast(generators.0.map(|words| words[3])));
        assert!((0..100).all(|_| generators.next(3) == reference.next_u64()));
    }
}
