//! A variant's calls as bit planes, and the haplotype counts of a pair.

use super::haplotypes::Haplotypes;
use crate::genotypes::Row;
use crate::kernel::bits::LOW;
use crate::kernel::multiversion;

/// One bit a sample, in an order that is the same for every variant.
pub struct Planes {
    /// Has at least one ALT allele; has two; has no call.
    carrier: Vec<u64>,
    double: Vec<u64>,
    missing: Option<Vec<u64>>,
    samples: f64,
    called: f64,
    alt: f64,
}

multiversion! {
    /// With `haploid`, a heterozygous call counts as missing.
    pub fn split(row: &Row, haploid: bool) -> Planes {
        let Row::Calls { words, samples } = *row else { unreachable!("LD is computed from hard calls") };
        let pairs = &words.as_chunks::<2>().0[..samples.div_ceil(64)];
        let tail = |half: usize| {
            let calls = (samples + 63) % 64 + 1;
            ((1u128 << (2 * calls.saturating_sub(32 * half).min(32))) - 1) as u64 & LOW
        };
        // Two words of calls interleave into one word of each plane.
        let plane = |rule: fn(u64, u64) -> u64| {
            let bits = |[a, b]: &[u64; 2]| rule(a & LOW | (b & LOW) << 1, a >> 1 & LOW | b & !LOW);
            let mut plane: Vec<u64> = pairs.iter().map(bits).collect();
            plane.last_mut().into_iter().for_each(|last| *last &= tail(0) | tail(1) << 1);
            plane
        };
        let tally = row.tally();
        let [none, one, two] = tally.genotype_counts();
        let one = if haploid { 0 } else { one };
        let complete = (none + one + two) as usize == samples;
        let double = plane(|low, high| !low & !high);
        let (carrier, missing) = if haploid {
            (double.clone(), (!complete).then(|| plane(|low, high| low ^ high)))
        } else {
            (plane(|low, _| !low), (!complete).then(|| plane(|low, high| low & !high)))
        };
        Planes { carrier, double, missing, samples: samples as f64, called: (none + one + two).into(), alt: (one + 2 * two).into() }
    }
}

impl Planes {
    /// The fewest and the most ALT alleles among the samples that `other` has a call for too.
    pub fn alt_range(&self, other: &Self) -> [f64; 2] {
        [(self.alt - 2.0 * (other.samples - other.called)).max(0.0), self.alt]
    }

    /// Likewise for REF alleles.
    pub fn reference_range(&self, other: &Self) -> [f64; 2] {
        let reference = 2.0 * self.called - self.alt;
        [(reference - 2.0 * (other.samples - other.called)).max(0.0), reference]
    }
}

multiversion! {
    /// Counts over the samples called at both variants, each sample as two haplotypes.
    pub fn pair(first: &Planes, second: &Planes) -> Haplotypes {
        let (mut coupled, mut ambiguous) = (0u64, 0u64);
        let (left, right) = (first.carrier.iter().zip(&first.double), second.carrier.iter().zip(&second.double));
        for ((a1, a2), (b1, b2)) in left.zip(right) {
            coupled += u64::from((a1 & b2).count_ones() + (a2 & b1).count_ones());
            ambiguous += u64::from(((a1 ^ a2) & (b1 ^ b2)).count_ones());
        }
        let mut alt = [first.alt, second.alt];
        let mut called = first.called + second.called - first.samples;
        for (alt, (own, other)) in alt.iter_mut().zip([(first, second), (second, first)]) {
            if let Some(missing) = &other.missing {
                *alt -= shared(&own.carrier, missing) + shared(&own.double, missing);
            }
        }
        if let (Some(a), Some(b)) = (&first.missing, &second.missing) {
            called += shared(a, b);
        }
        Haplotypes { total: 2.0 * called, alt, coupled: coupled as f64, ambiguous: ambiguous as f64 }
    }
}

#[inline(always)]
fn shared(first: &[u64], second: &[u64]) -> f64 {
    let mut count = 0u64;
    for (a, b) in first.iter().zip(second) {
        count += u64::from((a & b).count_ones());
    }
    count as f64
}
