//! What a file shows of who has one copy of a chromosome, and of the scale of their DS.
//!
//! Most writers give such a sample a DS from 0 to 1, and a few from 0 to 2. One record often
//! cannot tell which, so the evidence is gathered over each chromosome.

use super::dosages::{Dosages, Field, ROUNDING};
use super::record::{ABSENT, Call, Record, UNKNOWN};

/// What a record shows of its samples' ploidy.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Shown {
    Diploid,
    /// Some sample is haploid.
    Haploid,
    /// DS without GT.
    Nothing,
}

/// For each sample, 1 if it is haploid, -1 if diploid and 0 if unknown. Empty if none is haploid.
pub fn votes(calls: Option<&[Call]>, dosages: Option<&Dosages>, alts: usize) -> Vec<i8> {
    let samples = calls.map_or_else(|| dosages.map_or(0, |x| x.haploid.len()), <[Call]>::len);
    // A lone dot is one unknown allele to PLINK, and any missing genotype to other writers.
    let mut dot_is_haploid = true;
    let mut any_certain = false;
    let vote = |sample: usize| {
        let call = calls.map_or([UNKNOWN; 2], |calls| calls[sample]);
        let given = dosages.filter(|dosages| !dosages.values[sample * alts].is_nan());
        let is_single = match (given, call) {
            (Some(dosages), _) if dosages.field != Field::Ds => dosages.haploid[sample],
            (_, [(0..), ABSENT]) => true,
            (_, [(0..), (0..)]) => false,
            (Some(dosages), [_, ABSENT]) => {
                let fits = dosages.values[sample * alts] <= 1.0 + ROUNDING;
                dot_is_haploid &= fits;
                return i8::from(fits);
            }
            _ => return 0,
        };
        any_certain |= is_single;
        if is_single { 1 } else { -1 }
    };
    let votes: Vec<i8> = (0..samples).map(vote).collect();
    if any_certain || (dot_is_haploid && votes.contains(&1)) { votes } else { Vec::new() }
}

/// Counts of the calls whose DS shows its scale.
#[derive(Clone, Copy, Default)]
pub struct Scale {
    haploid_above_one: u64,
    haploid_alt_up_to_one: u64,
    homozygous: u64,
    homozygous_up_to_one: u64,
}

impl Scale {
    pub fn observe(&mut self, dosages: impl Iterator<Item = f64>, calls: &[Call], allele: i16) {
        for (dosage, [first, second]) in dosages.zip(calls) {
            let is_high = dosage > 1.0 + ROUNDING;
            let is_low = (0.5..=1.0 + ROUNDING).contains(&dosage);
            let is_haploid = (*first >= 0) & (*second == ABSENT);
            let is_homozygous = (*first == allele) & (*second == allele);
            self.haploid_above_one += u64::from(is_haploid & is_high);
            self.haploid_alt_up_to_one += u64::from(is_haploid & (*first == allele) & is_low);
            self.homozygous += u64::from(is_homozygous & (is_high | is_low));
            self.homozygous_up_to_one += u64::from(is_homozygous & is_low);
        }
    }
}

pub struct Chromosome {
    pub name: String,
    /// Each sample's haploid genotypes less its diploid ones, in the records that have haploid
    /// ones. Empty if none has.
    pub balance: Vec<i32>,
    scale: Scale,
}

impl Chromosome {
    pub(super) fn new(name: &[u8]) -> Self {
        let name = String::from_utf8_lossy(name).into_owned();
        Self { name, balance: Vec::new(), scale: Scale::default() }
    }

    pub(super) fn add(&mut self, record: &Record) {
        self.balance.resize(self.balance.len().max(record.votes.len()), 0);
        self.balance.iter_mut().zip(&record.votes).for_each(|(sum, x)| *sum += i32::from(*x));
        self.scale.haploid_above_one += record.scale.haploid_above_one;
        self.scale.haploid_alt_up_to_one += record.scale.haploid_alt_up_to_one;
        self.scale.homozygous += record.scale.homozygous;
        self.scale.homozygous_up_to_one += record.scale.homozygous_up_to_one;
    }

    /// Whether a haploid sample's DS runs from 0 to 1, and so must be doubled.
    pub(super) fn is_halved(&self) -> Result<bool, String> {
        let Scale { haploid_above_one: high, haploid_alt_up_to_one: low, .. } = self.scale;
        let problem = if high > 0 && high <= 3 * low {
            format!("{high} haploid calls have DS above 1, but {low} are on a scale of 0 to 1")
        } else if 10 * self.scale.homozygous_up_to_one > self.scale.homozygous {
            "calls of 1/1 have DS of 1 or less, as if haploid calls had been made diploid".into()
        } else {
            return Ok(high == 0);
        };
        Err(format!(
            "on chromosome {}, {problem}; use the file as it was imputed, or --hard-calls",
            self.name
        ))
    }
}
