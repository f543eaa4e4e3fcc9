//! From BGEN's genotype probabilities to dosages of one allele.
//!
//! Each decoder fills `values` and returns their unit, or `None` if the bytes are malformed.

use crate::genotypes::MISSING;
use crate::genotypes::block::quantise;
use crate::kernel::multiversion;

/// The most genotypes that one sample may have probabilities for.
const MAX_GENOTYPES: usize = 4096;

/// Layout 1: three 16-bit probabilities, all zero for a missing sample.
pub fn legacy(bytes: &[u8], allele: usize, values: &mut [u32]) -> Option<u32> {
    if bytes.len() != 6 * values.len() {
        return None;
    }
    let dosage = |sample: &[u8; 6]| {
        let p = [0, 2, 4].map(|at| f64::from(u16::from_le_bytes([sample[at], sample[at + 1]])));
        (p[1] + 2.0 * p[2 * allele]) / (p[0] + p[1] + p[2])
    };
    quantise(&bytes.as_chunks().0.iter().map(dosage).collect::<Vec<_>>(), values)
}

/// Layout 2: any ploidy, number of alleles and bit depth, phased or not.
pub fn packed(bytes: &[u8], allele: usize, values: &mut [u32]) -> Option<u32> {
    let (&[a, b, c, d, low, high, least, most], rest) = bytes.split_first_chunk()?;
    let (ploidies, rest) = rest.split_at_checked(values.len())?;
    let (&[phased, bits], data) = rest.split_first_chunk()?;
    let alleles = usize::from(u16::from_le_bytes([low, high]));
    let samples = u32::from_le_bytes([a, b, c, d]) as usize;
    if samples != values.len() || allele >= alleles || phased > 1 || !(1..=32).contains(&bits) {
        return None;
    }
    let phased = phased == 1;
    if alleles == 2 && (least, most) == (2, 2) && matches!(bits, 8 | 16) {
        let data = data.get(..samples * usize::from(bits) / 4)?;
        return Some(diploid(data, ploidies, phased, allele, values));
    }

    let unit = ((1u64 << bits) - 1) as f64;
    let mut start = 0;
    let mut next = || {
        let mut word = [0; 8];
        let bytes = data.get(start / 8..(start + usize::from(bits)).div_ceil(8))?;
        word[..bytes.len()].copy_from_slice(bytes);
        let value = u64::from_le_bytes(word) >> (start % 8) & ((1 << bits) - 1);
        start += usize::from(bits);
        Some(value as f64 / unit)
    };
    let mut copies_by_ploidy = vec![Vec::new(); 64];
    let mut dosages = Vec::with_capacity(samples);
    for flags in ploidies {
        let ploidy = usize::from(flags & 63);
        // A phased sample is a list of haploid ones.
        let (groups, size) = if phased { (ploidy, 1) } else { (1, ploidy) };
        if copies_by_ploidy[size].is_empty() {
            list_copies(alleles, size, allele, 0, &mut copies_by_ploidy[size])?;
        }
        // The last genotype's probability is implied.
        let (last, stored) = copies_by_ploidy[size].split_last()?;
        let mut expected = 0.0;
        for _ in 0..groups {
            expected += last;
            for copies in stored {
                expected += next()? * (copies - last);
            }
        }
        let dosage = (2.0 * expected / ploidy as f64).clamp(0.0, 2.0);
        dosages.push(if flags & 128 == 0 { dosage } else { f64::NAN });
    }
    quantise(&dosages, values)
}

/// Lists the copies of `allele` in each genotype, in BGEN's order: the last allele varies slowest.
fn list_copies(
    alleles: usize,
    ploidy: usize,
    allele: usize,
    found: u8,
    out: &mut Vec<f64>,
) -> Option<()> {
    if ploidy == 0 {
        out.push(found.into());
        return (out.len() <= MAX_GENOTYPES).then_some(());
    }
    (0..alleles).try_for_each(|top| {
        list_copies(top + 1, ploidy - 1, allele, found + u8::from(top == allele), out)
    })
}

multiversion! {
    /// The common case, kept in the file's own integers: two alleles, two copies, 8 or 16 bits.
    fn diploid(data: &[u8], ploidies: &[u8], phased: bool, allele: usize, values: &mut [u32]) -> u32 {
        let narrow = data.len() == 2 * values.len();
        let unit: u32 = if narrow { 255 } else { 65535 };
        let dosage = |first: u32, second: u32, flags: u8| {
            let of_first_allele = ((first << u32::from(!phased)) + second).min(2 * unit);
            let value = if allele == 0 { of_first_allele } else { 2 * unit - of_first_allele };
            if flags & 128 == 0 { value } else { MISSING }
        };
        let samples = values.iter_mut().zip(ploidies);
        if narrow {
            for ((value, flags), pair) in samples.zip(data.as_chunks().0) {
                let pair = u32::from(u16::from_le_bytes(*pair));
                *value = dosage(pair & 255, pair >> 8, *flags);
            }
        } else {
            for ((value, flags), pair) in samples.zip(data.as_chunks().0) {
                let pair = u32::from_le_bytes(*pair);
                *value = dosage(pair & 65535, pair >> 16, *flags);
            }
        }
        unit
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn genotypes_are_listed_in_the_order_of_the_specification() {
        // 11, 12, 22, 13, 23, 33
        let mut copies = Vec::new();
        list_copies(3, 2, 1, 0, &mut copies).unwrap();
        assert_eq!(copies, [0.0, 1.0, 2.0, 0.0, 1.0, 0.0]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn any_bytes_give_valid_dosages_or_nothing(
            alleles in 0u8..5, ploidies in prop::array::uniform5(prop_oneof![0u8..4, any::<u8>()]),
            phased in 0u8..3, bits in 0u8..34, data in prop::collection::vec(any::<u8>(), 0..60),
        ) {
            let bytes = [&[3, 0, 0, 0, alleles, 0], &ploidies[..], &[phased, bits], &data].concat();
            let mut values = [0; 3];
            if let Some(unit) = packed(&bytes, 1, &mut values) {
                prop_assert!(values.iter().all(|value| *value == MISSING || *value <= 2 * unit));
            }
        }
    }
}
