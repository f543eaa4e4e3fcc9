//! The exact test of Hardy-Weinberg equilibrium.
//!
//! Wigginton, Cutler and Abecasis (2005), with the extension to haploid males of Graffelman and
//! Weir (2016): the P value sums every table, with the same allele count, no likelier than the one seen.

use std::sync::LazyLock;

/// Tables this close in probability count as tied.
const TIE: f64 = 1.0 + 1e-7;
/// Terms below this share of the observed table's probability are dropped.
const NEGLIGIBLE: f64 = 1e-14;
/// Factorials. In a larger cohort, working them out costs little beside reading the genotypes.
const TABULATED: u32 = 1 << 15;

/// The P value, or less if that is still at least `enough`.
///
/// `diploid` counts samples with 0, 1 and 2 copies; `haploid` those with 0 and 1.
pub fn p_value(diploid: [u32; 3], haploid: [u32; 2], enough: f64) -> f64 {
    let [none, one, two] = diploid.map(f64::from);
    let (pairs, singles) = (none + one + two, f64::from(haploid[0] + haploid[1]));
    if pairs == 0.0 {
        return 1.0;
    }
    let alt = one + 2.0 * two + f64::from(haploid[1]);
    let log_total = log_choose(2.0 * pairs + singles, alt);
    let log_probability = |single_alt: f64, hets: f64| {
        let twos = (alt - single_alt - hets) / 2.0;
        log_choose(singles, single_alt)
            + log_choose(pairs, hets)
            + log_choose(pairs - hets, twos)
            + hets * std::f64::consts::LN_2
            - log_total
    };
    let seen = libm::exp(log_probability(haploid[1].into(), one));
    if seen < 1e-290 {
        return 0.0;
    } else if seen >= enough {
        // The table that was seen is itself in the tail, which settles nearly every variant.
        return seen;
    }

    // The tail mass among tables with this many ALT alleles in the haploid samples.
    let tail_given = |single_alt: f64| {
        let paired_alt = alt - single_alt;
        let mass = libm::exp(
            log_choose(singles, single_alt) + log_choose(2.0 * pairs, paired_alt) - log_total,
        );
        let minor = paired_alt.min(2.0 * pairs - paired_alt);
        let expected = minor * (2.0 * pairs - minor) / (2.0 * pairs);
        let mode = minor - 2.0 * ((minor - expected) / 2.0).round().min((minor / 2.0).floor());
        let peak = libm::exp(log_probability(single_alt, mode));
        let mut tail = if peak <= seen * TIE { peak } else { 0.0 };
        for direction in [-2.0, 2.0] {
            let (mut hets, mut term) = (mode, peak);
            while term > seen * NEGLIGIBLE {
                let rare = (minor - hets) / 2.0;
                let common = pairs - hets - rare;
                term *= if direction > 0.0 {
                    4.0 * rare * common / ((hets + 1.0) * (hets + 2.0))
                } else {
                    hets * (hets - 1.0) / (4.0 * (rare + 1.0) * (common + 1.0))
                };
                hets += direction;
                tail += if term <= seen * TIE { term } else { 0.0 };
            }
        }
        (tail, mass)
    };
    let range = (alt - 2.0 * pairs).max(0.0)..=alt.min(singles);
    let centre =
        (alt * singles / (2.0 * pairs + singles)).floor().clamp(*range.start(), *range.end());
    let mut p = 0.0;
    for (mut single_alt, direction) in [(centre, -1.0), (centre + 1.0, 1.0)] {
        while range.contains(&single_alt) {
            let (tail, mass) = tail_given(single_alt);
            p += tail;
            single_alt += direction;
            if mass < seen * NEGLIGIBLE {
                break;
            }
        }
    }
    p.min(1.0)
}

fn log_choose(n: f64, k: f64) -> f64 {
    static SMALL: LazyLock<Vec<f64>> =
        LazyLock::new(|| (1..=TABULATED).map(|n| libm::lgamma(n.into())).collect());
    let log_factorial = |n: f64| match SMALL.get(n as usize) {
        Some(known) if n >= 0.0 => *known,
        _ => libm::lgamma(n + 1.0),
    };
    if k == 0.0 { 0.0 } else { log_factorial(n) - log_factorial(k) - log_factorial(n - k) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    /// Counts the ways to give each table by dealing out the alleles one sample at a time.
    fn enumerate(diploid: [u32; 3], haploid: [u32; 2]) -> f64 {
        let choose =
            |n: u32, k: u32| (0..k).fold(1u128, |c, i| c * u128::from(n - i) / u128::from(i + 1));
        let (pairs, singles) = (diploid.iter().sum::<u32>(), haploid[0] + haploid[1]);
        let ways = |single, one, two| {
            (choose(singles, single) * choose(pairs, one) * choose(pairs - one, two)) << one
        };
        let (alt, seen) =
            (diploid[1] + 2 * diploid[2] + haploid[1], ways(haploid[1], diploid[1], diploid[2]));
        let (mut tail, mut total) = (0, 0);
        for (single, one) in
            (0..=singles).flat_map(|single| (0..=pairs).map(move |one| (single, one)))
        {
            for two in (0..=pairs - one).filter(|two| single + one + 2 * two == alt) {
                total += ways(single, one, two);
                tail += if ways(single, one, two) <= seen { ways(single, one, two) } else { 0 };
            }
        }
        tail as f64 / total as f64
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn matches_enumeration_in_integers(
            diploid in [1u32..16, 0u32..16, 0u32..16],
            haploid in prop_oneof![Just([0, 0]), [0u32..10, 0u32..10]],
        ) {
            let exact = enumerate(diploid, haploid);
            let p = super::p_value(diploid, haploid, f64::INFINITY);
            prop_assert!((p / exact - 1.0).abs() < 1e-9, "{p} against {exact}");
            for least in [1e-6, 1e-3, 0.07] {
                prop_assert_eq!(super::p_value(diploid, haploid, least) >= least, p >= least);
            }
        }
    }
}
