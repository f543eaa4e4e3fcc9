//! One variant's genotypes, and their sums.

use std::ops::{AddAssign, Mul};

use super::{Carriers, MISSING};
use crate::kernel::bits::{self, LOW};
use crate::kernel::multiversion;

#[derive(Clone, Copy)]
pub enum Row<'a> {
    /// The .bed encoding, padded with zero bits.
    Calls { words: &'a [u64], samples: usize },
    /// A dosage is its value divided by `unit`.
    Dosages { values: &'a [u32], unit: u32 },
    /// Never from [`super::Source::read`].
    List(&'a Carriers),
}

/// Exact sums over the samples that have a genotype, in the row's own unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tally {
    pub called: u32,
    sum: u64,
    squares: u128,
    unit: u32,
}

impl Row<'_> {
    /// The integer that stands for one allele.
    pub fn unit(&self) -> u32 {
        match self {
            Self::Calls { .. } => 1,
            Self::Dosages { unit, .. } => *unit,
            Self::List(list) => list.unit,
        }
    }

    pub fn samples(&self) -> usize {
        match self {
            Self::Calls { samples, .. } => *samples,
            Self::Dosages { values, .. } => values.len(),
            Self::List(list) => list.total,
        }
    }

    pub fn tally(&self) -> Tally {
        match *self {
            Self::Calls { words, samples } => {
                let [missing, one, none] = bits::count_codes(words);
                let called = samples as u32 - missing;
                let (one, two) = (u64::from(one), u64::from(called - one - none));
                Tally { called, sum: one + 2 * two, squares: (one + 4 * two).into(), unit: 1 }
            }
            Self::Dosages { values, unit } => tally_dosages(values, unit),
            Self::List(list) => list.tally(),
        }
    }

    /// The samples without a genotype, in order.
    pub fn missing(&self) -> Vec<u32> {
        match self {
            Self::Calls { words, .. } => missing_calls(words),
            Self::Dosages { values, .. } => missing_dosages(values),
            Self::List(list) => list.entries().filter(|x| x.1 == MISSING).map(|x| x.0).collect(),
        }
    }

    /// Dosages, with NaN where missing.
    pub fn to_floats(&self) -> Vec<f64> {
        let mut floats = vec![0.0; self.samples()];
        self.write(&mut floats, |dosage| dosage);
        floats
    }

    /// Writes `convert(dosage)` for each sample; a missing dosage is NaN.
    #[inline(always)]
    pub fn write<T: Copy>(&self, out: &mut [T], convert: impl Fn(f64) -> T) {
        match *self {
            Self::Calls { words, samples } => {
                let values = [2.0, f64::NAN, 1.0, 0.0].map(convert);
                let pairs: [_; 16] = std::array::from_fn(|at| [values[at & 3], values[at >> 2]]);
                let bytes: &[u8] = bytemuck::cast_slice(words);
                let (fours, tail) = out[..samples].as_chunks_mut::<4>();
                let expand =
                    |byte: u8| [pairs[usize::from(byte & 15)], pairs[usize::from(byte >> 4)]];
                for (four, byte) in fours.iter_mut().zip(bytes) {
                    four.copy_from_slice(expand(*byte).as_flattened());
                }
                tail.copy_from_slice(&expand(bytes[samples / 4]).as_flattened()[..samples % 4]);
            }
            Self::Dosages { values, unit } => {
                for (out, value) in out.iter_mut().zip(values) {
                    let dosage = f64::from(*value as i32) / f64::from(unit);
                    *out = convert(if *value == MISSING { f64::NAN } else { dosage });
                }
            }
            Self::List(list) => {
                out[..list.total].fill(convert(list.common_dosage()));
                list.dosages().for_each(|(sample, dosage)| out[sample as usize] = convert(dosage));
            }
        }
    }

    /// Writes calls as the values of dosages in the given unit.
    pub(crate) fn write_calls(&self, out: &mut [u32], unit: u32) {
        self.write(out, |count| if count.is_nan() { MISSING } else { count as u32 * unit });
    }
}

impl Carriers {
    pub fn tally(&self) -> Tally {
        let mut tally = tally_dosages(&self.values, self.unit);
        let others = (self.total - self.len()) as u32;
        tally.called += others;
        tally.sum += u64::from(others) * u64::from(self.common);
        tally.squares += u128::from(others) * u128::from(self.common).pow(2);
        tally
    }
}

impl Tally {
    /// The number of ALT alleles, on the diploid scale.
    pub fn alleles(&self) -> f64 {
        self.sum as f64 / f64::from(self.unit)
    }

    pub fn mean(&self) -> f64 {
        self.alleles() / f64::from(self.called)
    }

    /// The mean, or 0 if nobody has a genotype.
    pub fn centre(&self) -> f64 {
        if self.called == 0 { 0.0 } else { self.mean() }
    }

    /// The sum of squared deviations from the mean; exactly zero when all genotypes are equal.
    pub fn spread(&self) -> f64 {
        let scaled = self.squares * u128::from(self.called) - u128::from(self.sum).pow(2);
        // Converting all 128 bits takes a slow call.
        let scaled = i64::try_from(scaled).map_or_else(|_| widest(scaled), |small| small as f64);
        scaled / (f64::from(self.called.max(1)) * f64::from(self.unit).powi(2))
    }

    /// For hard calls: how many samples have 0, 1 and 2 ALT alleles.
    pub fn genotype_counts(&self) -> [u32; 3] {
        debug_assert_eq!(self.unit, 1);
        let two = ((self.squares as u64 - self.sum) / 2) as u32;
        let one = self.sum as u32 - 2 * two;
        [self.called - one - two, one, two]
    }

    /// The tally of these samples without `part` of them.
    pub fn without(&self, part: &Self) -> Self {
        let (sum, squares) = (self.sum - part.sum, self.squares - part.squares);
        Self { called: self.called - part.called, sum, squares, unit: self.unit }
    }
}

#[cold]
#[inline(never)]
fn widest(integer: u128) -> f64 {
    integer as f64
}

multiversion! {
    fn tally_dosages(values: &[u32], unit: u32) -> Tally {
        let mut tally = Tally { called: 0, sum: 0, squares: 0, unit };
        // Values are at most 2^27, so 512 squares fit in 64 bits. Small ones fit in 32.
        for values in values.chunks(512) {
            let (missing, sum, squares) =
                if unit <= 1 << 10 { moments::<u32>(values) } else { moments::<u64>(values) };
            tally.called += values.len() as u32 - missing;
            tally.sum += sum;
            tally.squares += u128::from(squares);
        }
        tally
    }
}

/// How many values are missing, and the others' sum and sum of squares, added up as `Sum`.
#[inline(always)]
fn moments<Sum>(values: &[u32]) -> (u32, u64, u64)
where
    Sum: Copy + From<u32> + Into<u64> + AddAssign + Mul<Output = Sum>,
{
    let mut missing = 0;
    let mut sum = Sum::from(0);
    let mut squares = Sum::from(0);
    for value in values {
        let known = Sum::from((*value as i32).max(0) as u32);
        missing += value >> 31;
        sum += known;
        squares += known * known;
    }
    (missing, sum.into(), squares.into())
}

multiversion! {
    fn missing_calls(words: &[u64]) -> Vec<u32> {
        bits::flagged(words, |word| word & !(word >> 1) & LOW)
    }
}

multiversion! {
    fn missing_dosages(values: &[u32]) -> Vec<u32> {
        let mut samples = Vec::new();
        for (values, first) in values.chunks(16).zip((0..).step_by(16)) {
            if values.iter().fold(0, |any, value| any | value) == MISSING {
                samples.extend((first..).zip(values).filter(|pair| *pair.1 == MISSING).map(|pair| pair.0));
            }
        }
        samples
    }
}
