//! A variant as a list of the samples that differ from the rest.

use super::{MISSING, Row, Subset};
use crate::kernel::bits::{self, LOW};
use crate::kernel::multiversion;

/// The .bed code of each count of ALT alleles.
pub(super) const CODES: [u64; 3] = [3, 2, 0];
/// The count of ALT alleles of each .bed code.
pub(super) const COUNTS: [u32; 4] = [2, MISSING, 1, 0];

#[derive(Clone, Debug, PartialEq)]
pub struct Carriers {
    /// Everyone whose genotype is not `common`, missing calls included, in order.
    pub samples: Vec<u32>,
    /// Their dosages times `unit`, or [`MISSING`].
    pub values: Vec<u32>,
    /// Everyone else's value: 0, or twice the unit if ALT is the major allele.
    pub common: u32,
    pub unit: u32,
    /// How many samples there are, listed or not.
    pub total: usize,
}

/// How many calls differ from each homozygote. It stops once both counts are over `most`.
fn count_other_calls(words: &[u64], samples: usize, most: usize) -> [usize; 2] {
    const WORDS: usize = 128;
    let mut not_reference = 0;
    let mut not_alt = 0;
    for (words, first) in words.chunks(WORDS).zip((0..samples).step_by(32 * WORDS)) {
        let [missing, one, none] = bits::count_codes(words).map(|count| count as usize);
        not_reference += (samples - first).min(32 * WORDS) - none;
        not_alt += missing + one + none;
        if not_reference.min(not_alt) > most {
            break;
        }
    }
    [not_reference, not_alt]
}

impl Carriers {
    /// Calls of which none differs yet.
    pub(super) fn none(common: u32, total: usize) -> Self {
        Self { samples: Vec::new(), values: Vec::new(), common, unit: 1, total }
    }

    /// The list of a row, if it would hold at most `most` samples.
    pub(super) fn of(row: &Row, most: usize) -> Option<Self> {
        let total = row.samples();
        let [not_reference, not_alt] = match *row {
            Row::Calls { words, .. } => count_other_calls(words, total, most),
            Row::Dosages { values, unit } => count_others(values, 2 * unit, most),
            Row::List(list) => return (list.len() <= most).then(|| list.clone()),
        };
        let common = if not_alt < not_reference { 2 * row.unit() } else { 0 };
        (not_reference.min(not_alt) <= most).then(|| Self::differing(row, common).reduced())
    }

    /// Lists the samples of a dense row whose value is not `common`.
    pub(super) fn differing(row: &Row, common: u32) -> Self {
        let (samples, values) = match *row {
            Row::Calls { words, samples } => {
                let others = other_calls(words, samples, CODES[common as usize] * LOW);
                let values = others.iter().map(|at| COUNTS[bits::code(words, *at)]).collect();
                (others, values)
            }
            Row::Dosages { values, .. } => other_dosages(values, common),
            Row::List(_) => unreachable!("the row is dense"),
        };
        Self { samples, values, common, unit: row.unit(), total: row.samples() }
    }

    /// Whole dosages become calls, so that every format gives the same list.
    pub(super) fn reduced(self) -> Self {
        let unit = self.unit;
        let is_whole = |value: &u32| [0, unit, 2 * unit, MISSING].contains(value);
        if unit > 1 && self.values.iter().all(is_whole) { self.rounded() } else { self }
    }

    pub fn len(&self) -> usize {
        self.samples.len()
    }

    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    /// Each listed sample with its value.
    pub fn entries(&self) -> impl Iterator<Item = (u32, u32)> {
        self.samples.iter().copied().zip(self.values.iter().copied())
    }

    /// Each listed sample with its dosage, which is NaN if missing.
    pub fn dosages(&self) -> impl Iterator<Item = (u32, f64)> {
        let dosage = |value| match value {
            MISSING => f64::NAN,
            _ => f64::from(value) / f64::from(self.unit),
        };
        self.entries().map(move |(sample, value)| (sample, dosage(value)))
    }

    pub fn common_dosage(&self) -> f64 {
        f64::from(self.common / self.unit)
    }

    /// The given samples only, numbered by their places in `subset`.
    pub fn select(&self, subset: &Subset) -> Self {
        let mut samples = vec![0; self.len()];
        let mut values = vec![0; self.len()];
        let mut count = 0;
        for (sample, value) in self.entries() {
            let (place, is_chosen) = subset.place(sample);
            samples[count] = place;
            values[count] = value;
            count += usize::from(is_chosen);
        }
        samples.truncate(count);
        values.truncate(count);
        Self { samples, values, total: subset.len(), ..*self }
    }

    /// Hard calls, by the rule of [`super::Block::calls`].
    pub(super) fn rounded(&self) -> Self {
        let call = |value: u32| {
            let is_near = |whole: &u32| value.abs_diff(whole * self.unit) <= self.unit / 10;
            (0..3).find(is_near).unwrap_or(MISSING)
        };
        let calls = self.entries().map(|(sample, value)| (sample, call(value)));
        Self::none(self.common / self.unit, self.total).overlaid(calls)
    }

    /// With the values of some samples, which come in order, replaced.
    pub(super) fn overlaid(&self, changes: impl Iterator<Item = (u32, u32)>) -> Self {
        let room = self.len() + changes.size_hint().0;
        let mut merged =
            Self { samples: Vec::with_capacity(room), values: Vec::with_capacity(room), ..*self };
        let mut keep = |(sample, value)| {
            if value != self.common {
                merged.samples.push(sample);
                merged.values.push(value);
            }
        };
        let mut old = self.entries().peekable();
        for change in changes {
            while let Some(entry) = old.next_if(|entry| entry.0 < change.0) {
                keep(entry);
            }
            old.next_if(|entry| entry.0 == change.0);
            keep(change);
        }
        old.for_each(keep);
        merged
    }
}

multiversion! {
    /// How many values are not 0, and how many not `top`. It stops once both are above `most`.
    fn count_others(values: &[u32], top: u32, most: usize) -> [usize; 2] {
        let mut counts = [0; 2];
        for values in values.chunks(2048) {
            for (count, common) in counts.iter_mut().zip([0, top]) {
                *count += values.iter().map(|value| u32::from(*value != common)).sum::<u32>() as usize;
            }
            if counts[0].min(counts[1]) > most {
                break;
            }
        }
        counts
    }
}

multiversion! {
    /// The samples whose code differs from that of the word `common`.
    fn other_calls(words: &[u64], samples: usize, common: u64) -> Vec<u32> {
        let flags = |word: u64| ((word ^ common) | (word ^ common) >> 1) & LOW;
        let mut others = bits::flagged(words, flags);
        others.truncate(others.partition_point(|sample| (*sample as usize) < samples));
        others
    }
}

multiversion! {
    fn other_dosages(values: &[u32], common: u32) -> (Vec<u32>, Vec<u32>) {
        let mut others = (Vec::new(), Vec::new());
        for (values, first) in values.chunks(32).zip((0..).step_by(32)) {
            if values.iter().fold(0, |any, value| any | (value ^ common)) != 0 {
                others.extend((first..).zip(values.iter().copied()).filter(|entry| entry.1 != common));
            }
        }
        others
    }
}
