//! Which loci of one study touch a locus of another.

use std::collections::HashSet;

use rayon::prelude::*;

pub struct Locus {
    /// Any number that is the same for one chromosome.
    pub chromosome: u32,
    /// The first and last position, both included.
    pub span: (i64, i64),
    /// The index variant and its members, numbered alike in both studies.
    pub variants: Vec<u32>,
}

/// For each of `loci`, whether it shares a variant with one of `others`.
pub fn overlapping_by_member(loci: &[Locus], others: &[Locus]) -> Vec<bool> {
    let taken: HashSet<u32> = others.iter().flat_map(|locus| &locus.variants).copied().collect();
    loci.par_iter()
        .map(|locus| locus.variants.iter().any(|variant| taken.contains(variant)))
        .collect()
}

/// For each of `loci`, whether its span shares a base with that of one of `others`.
pub fn overlapping_by_span(loci: &[Locus], others: &[Locus]) -> Vec<bool> {
    let ends = |locus: &Locus| ((locus.chromosome, locus.span.0), (locus.chromosome, locus.span.1));
    // Sorted by start, each with the furthest end so far.
    let mut reach: Vec<_> = others.iter().map(ends).collect();
    reach.sort_unstable();
    (1..reach.len()).for_each(|at| reach[at].1 = reach[at].1.max(reach[at - 1].1));
    let overlaps = |(start, end)| {
        let begun = reach.partition_point(|other| other.0 <= end);
        begun > 0 && reach[begun - 1].1 >= start
    };
    loci.par_iter().map(ends).map(overlaps).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn loci(spans: &[(u32, i64, i64)]) -> Vec<Locus> {
        let locus = |&(chromosome, start, length): &(u32, i64, i64)| {
            let variants = (start..=start + length)
                .map(|position| 1000 * chromosome + position as u32)
                .collect();
            Locus { chromosome, span: (start, start + length), variants }
        };
        spans.iter().map(locus).collect()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn the_two_rules_agree_when_loci_have_no_holes(
            first in prop::collection::vec((0u32..3, 0i64..100, 0i64..20), 0..12),
            second in prop::collection::vec((0u32..3, 0i64..100, 0i64..20), 0..12),
        ) {
            let (first, second) = (loci(&first), loci(&second));
            prop_assert_eq!(overlapping_by_member(&first, &second), overlapping_by_span(&first, &second));
        }
    }
}
