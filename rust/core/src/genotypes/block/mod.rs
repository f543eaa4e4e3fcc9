//! A few variants' genotypes in memory.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use rand::RngExt;

use super::{Carriers, Row, Subset, Tally};
use crate::kernel::{bits, multiversion};

/// A missing dosage.
pub const MISSING: u32 = u32::MAX;
/// Arbitrary floats are held in this many parts of an allele, so they err by under 1e-8.
pub(crate) const FLOAT_UNIT: u32 = 1 << 26;
/// The .bed code of a missing call. The others are 0 (two ALT alleles), 2 (one) and 3 (none).
const MISSING_CODE: u8 = 1;

/// Genotypes by variant, as 2-bit calls, as fixed-point dosages, or as lists of carriers.
#[derive(Clone)]
pub struct Block {
    variants: usize,
    samples: usize,
    storage: Storage,
    /// Filters and fits all want these, and each count would fetch every row from memory.
    tallies: OnceLock<Vec<Tally>>,
}

#[derive(Clone)]
enum Storage {
    /// Rows in the .bed encoding, padded with zero bits.
    Calls(Vec<u64>),
    /// A row's dosage is its value divided by its unit.
    Dosages {
        values: Vec<u32>,
        units: Vec<u32>,
    },
    Lists(Vec<Carriers>),
}

/// Words in a row of calls: whole cache lines, with a word to spare for `bits::gather`.
pub(super) fn stride(samples: usize) -> usize {
    (samples / 32 + 2).next_multiple_of(8)
}

fn next_few<T, const N: usize>(items: &mut impl Iterator<Item = T>) -> [T; N] {
    std::array::from_fn(|_| items.next().expect("the caller counted the items"))
}

/// Zeroed a few rows at a time, the memory is still in cache when it is filled.
fn push_picked<const ROWS: usize>(rows: [&[u64]; ROWS], subset: &Subset, picked: &mut Vec<u64>) {
    let start = picked.len();
    let width = stride(subset.len());
    picked.resize(start + ROWS * width, 0);
    bits::gather(rows, subset.picks(), next_few(&mut picked[start..].chunks_exact_mut(width)));
}

impl Block {
    fn new(variants: usize, samples: usize, storage: Storage) -> Self {
        Self { variants, samples, storage, tallies: OnceLock::new() }
    }

    fn storage_mut(&mut self) -> &mut Storage {
        self.tallies.take();
        &mut self.storage
    }

    /// Has `fill(variant, bytes)` write each row as it would stand in a .bed file.
    pub fn from_calls<E>(
        variants: usize,
        samples: usize,
        mut fill: impl FnMut(usize, &mut [u8]) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut words = Vec::with_capacity(variants * stride(samples));
        for variant in 0..variants {
            // Zeroed a row at a time, the memory is still in cache when it is filled.
            words.resize((variant + 1) * stride(samples), 0u64);
            let row = &mut words[variant * stride(samples)..];
            fill(variant, &mut bytemuck::cast_slice_mut(row)[..samples.div_ceil(4)])?;
            bits::clear_from(row, samples);
        }
        Ok(Self::new(variants, samples, Storage::Calls(words)))
    }

    /// Has `fill(variant, values)` write each row, from 0 to twice the unit that it returns.
    pub fn from_dosages<E>(
        variants: usize,
        samples: usize,
        mut fill: impl FnMut(usize, &mut [u32]) -> Result<u32, E>,
    ) -> Result<Self, E> {
        let mut values = Vec::with_capacity(variants * samples);
        let mut units = Vec::with_capacity(variants);
        for variant in 0..variants {
            values.resize((variant + 1) * samples, 0);
            units.push(fill(variant, &mut values[variant * samples..])?);
        }
        Ok(Self::new(variants, samples, Storage::Dosages { values, units }))
    }

    pub fn from_lists(lists: Vec<Carriers>, samples: usize) -> Self {
        Self::new(lists.len(), samples, Storage::Lists(lists))
    }

    /// A dense block with room for some variants.
    pub(super) fn empty(samples: usize, dosages: bool, room: usize) -> Self {
        let storage = if dosages {
            Storage::Dosages { values: Vec::with_capacity(room * samples), units: Vec::new() }
        } else {
            Storage::Calls(Vec::with_capacity(room * stride(samples)))
        };
        Self::new(0, samples, storage)
    }

    /// Adds the words of a [`Row::Calls`] to a dense block.
    pub(super) fn push_calls(&mut self, words: &[u64]) {
        let Storage::Calls(all) = self.storage_mut() else {
            let row = Row::Calls { words, samples: self.samples };
            return self.push_dosages(|values| {
                row.write_calls(values, 1);
                1
            });
        };
        all.extend_from_slice(words);
        self.variants += 1;
    }

    /// Adds a row to a block of dosages, as in [`Block::from_dosages`].
    pub(super) fn push_dosages(&mut self, fill: impl FnOnce(&mut [u32]) -> u32) {
        let samples = self.samples;
        let Storage::Dosages { values, units } = self.storage_mut() else {
            panic!("the block does not hold dosages")
        };
        let start = values.len();
        values.resize(start + samples, 0);
        units.push(fill(&mut values[start..]));
        self.variants += 1;
    }

    /// Adds the rows of a dense block of the same kind.
    pub fn append(&mut self, other: &Self) {
        for row in other.rows() {
            match row {
                Row::Calls { words, .. } => self.push_calls(words),
                Row::Dosages { values, unit } => self.push_dosages(|out| {
                    out.copy_from_slice(values);
                    unit
                }),
                Row::List(_) => panic!("lists cannot be appended"),
            }
        }
    }

    /// From allele counts, by variant; a negative count is missing. `None` if one is above 2.
    pub fn from_counts(counts: &[i8], variants: usize, samples: usize) -> Option<Self> {
        let row =
            |v: usize, bytes: &mut [u8]| pack_counts(&counts[v * samples..][..samples], bytes);
        Self::from_calls(variants, samples, |v, bytes| row(v, bytes).ok_or(())).ok()
    }

    /// From dosages, by variant; NaN is missing. `None` if one is outside 0 to 2.
    pub fn from_floats(dosages: &[f64], variants: usize, samples: usize) -> Option<Self> {
        let row =
            |v, values: &mut [u32]| quantise(&dosages[v * samples..][..samples], values).ok_or(());
        let block = Self::from_dosages(variants, samples, row).ok()?;
        let whole = block.rows().all(|row| row.unit() == 1);
        Some(if whole { block.calls().into_owned() } else { block })
    }

    /// Hard calls: as in PLINK, a dosage further than 0.1 from a whole number becomes missing.
    pub fn calls(&self) -> Cow<'_, Self> {
        if let Storage::Calls(_) = self.storage {
            return Cow::Borrowed(self);
        } else if let Storage::Lists(lists) = &self.storage {
            let calls = lists.iter().map(Carriers::rounded).collect();
            return Cow::Owned(Self::from_lists(calls, self.samples));
        }
        let mut counts = vec![0; self.samples];
        let Ok(calls) = Self::from_calls(self.variants, self.samples, |variant, bytes| {
            if let Row::Dosages { values, unit } = self.row(variant) {
                round_dosages(values, unit, &mut counts);
            }
            pack_counts(&counts, bytes);
            Ok::<_, !>(())
        });
        Cow::Owned(calls)
    }

    /// The calls of `rows` with a row for each of `samples`, which start at a multiple of 128.
    pub fn transposed(rows: &[Row], samples: Range<usize>) -> Self {
        let width = stride(rows.len());
        let mut out = vec![0; samples.len() * width];
        for (first, out) in samples.clone().step_by(128).zip(out.chunks_mut(128 * width)) {
            for (word, rows) in rows.chunks(32).enumerate() {
                let mut tile = [[0; 4]; 32];
                for (lanes, row) in tile.iter_mut().zip(rows) {
                    let Row::Calls { words, .. } = row else {
                        panic!("dosages cannot be transposed")
                    };
                    lanes.copy_from_slice(&words[first / 32..][..4]);
                }
                bits::transpose(&mut tile);
                for (sample, row) in out.chunks_exact_mut(width).enumerate() {
                    row[word] = tile[sample % 32][sample / 32];
                }
            }
        }
        Self::new(samples.len(), rows.len(), Storage::Calls(out))
    }

    /// Replaces each missing call by a random one, so that it is the mean on average.
    pub fn draw_missing(&mut self, rng: &mut impl RngExt) {
        let samples = self.samples;
        let Storage::Calls(words) = self.storage_mut() else { return };
        for words in words.chunks_exact_mut(stride(samples)) {
            let row = Row::Calls { words, samples };
            let tally = row.tally();
            if (tally.called as usize) < samples {
                let frequency = tally.alleles() / f64::from(2 * tally.called.max(1));
                for sample in row.missing() {
                    let count = (0..2).filter(|_| rng.random_bool(frequency)).count();
                    let change = u64::from(MISSING_CODE ^ [3, 2, 0][count]);
                    words[sample as usize / 32] ^= change << (sample % 32 * 2);
                }
            }
        }
    }

    pub fn len(&self) -> usize {
        self.variants
    }

    pub fn is_empty(&self) -> bool {
        self.variants == 0
    }

    pub fn samples(&self) -> usize {
        self.samples
    }

    /// Whether it is dense, and holds dosages rather than calls.
    pub fn has_dosages(&self) -> bool {
        matches!(self.storage, Storage::Dosages { .. })
    }

    pub fn is_listed(&self) -> bool {
        matches!(self.storage, Storage::Lists(_))
    }

    #[inline]
    pub fn row(&self, variant: usize) -> Row<'_> {
        let samples = self.samples;
        match &self.storage {
            Storage::Calls(words) => Row::Calls {
                words: &words[variant * stride(samples)..][..stride(samples)],
                samples,
            },
            Storage::Dosages { values, units } => Row::Dosages {
                values: &values[variant * samples..][..samples],
                unit: units[variant],
            },
            Storage::Lists(lists) => Row::List(&lists[variant]),
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.variants).map(|variant| self.row(variant))
    }

    pub fn tallies(&self) -> &[Tally] {
        self.tallies.get_or_init(|| self.rows().map(|row| row.tally()).collect())
    }

    /// The given variants only.
    pub fn take(&self, variants: &[usize]) -> Self {
        fn rows<T: Copy>(all: &[T], width: usize, wanted: &[usize]) -> Vec<T> {
            wanted.iter().map(|row| &all[row * width..][..width]).collect::<Vec<_>>().concat()
        }
        let storage = match &self.storage {
            Storage::Calls(words) => Storage::Calls(rows(words, stride(self.samples), variants)),
            Storage::Dosages { values, units } => Storage::Dosages {
                values: rows(values, self.samples, variants),
                units: rows(units, 1, variants),
            },
            Storage::Lists(lists) => {
                Storage::Lists(variants.iter().map(|variant| lists[*variant].clone()).collect())
            }
        };
        let known = self.tallies.get().map(|tallies| rows(tallies, 1, variants));
        let tallies = known.map_or_default(OnceLock::from);
        Self { tallies, ..Self::new(variants.len(), self.samples, storage) }
    }

    /// The given samples only.
    pub fn select(&self, subset: &Subset) -> Cow<'_, Self> {
        let samples = subset.len();
        if samples == self.samples {
            return Cow::Borrowed(self);
        }
        let storage = match &self.storage {
            Storage::Calls(words) => {
                let mut picked = Vec::with_capacity(self.variants * stride(samples));
                let mut rows = words.chunks_exact(stride(self.samples));
                for _ in 0..self.variants / 4 {
                    push_picked::<4>(next_few(&mut rows), subset, &mut picked);
                }
                rows.for_each(|row| push_picked([row], subset, &mut picked));
                Storage::Calls(picked)
            }
            Storage::Dosages { values, units } => {
                let mut picked = Vec::with_capacity(self.variants * samples);
                for row in values.chunks_exact(self.samples) {
                    picked.extend(subset.indices().iter().map(|sample| row[*sample as usize]));
                }
                Storage::Dosages { values: picked, units: units.clone() }
            }
            Storage::Lists(lists) => {
                Storage::Lists(lists.iter().map(|list| list.select(subset)).collect())
            }
        };
        Cow::Owned(Self::new(self.variants, samples, storage))
    }
}

multiversion! {
    /// Packs allele counts into .bed codes; false if one is above 2.
    pub(crate) fn pack_counts(counts: &[i8], bytes: &mut [u8]) -> bool {
        let code = |count: i8| match count {
            0 => 3,
            1 => 2,
            2.. => 0,
            _ => MISSING_CODE,
        };
        let mut codes = [0u8; 256];
        for (counts, bytes) in counts.chunks(256).zip(bytes.chunks_mut(64)) {
            codes.iter_mut().zip(counts).for_each(|(to, count)| *to = code(*count));
            codes[counts.len()..].fill(0);
            for (byte, four) in bytes.iter_mut().zip(codes.as_chunks::<4>().0) {
                // The product lines the four codes up in its top byte.
                *byte = (u32::from_le_bytes(*four).wrapping_mul(0x0104_1040) >> 24) as u8;
            }
        }
        counts.iter().fold(0, |most, count| most.max(*count)) <= 2
    }
}

multiversion! {
    fn round_dosages(values: &[u32], unit: u32, counts: &mut [i8]) {
        for (count, value) in counts.iter_mut().zip(values) {
            let near = |whole: u32| i8::from(value.abs_diff(whole * unit) <= unit / 10);
            *count = near(0) + 2 * near(1) + 3 * near(2) - 1;
        }
    }
}

multiversion! {
    /// Writes floats as integers and returns the coarsest unit that holds them.
    pub(crate) fn quantise(dosages: &[f64], values: &mut [u32]) -> Option<u32> {
        let (mut used_bits, mut invalid) = (FLOAT_UNIT, false);
        for (value, dosage) in values.iter_mut().zip(dosages) {
            // Adding 2^52 leaves the nearest integer in the low bits.
            let whole = (dosage * f64::from(FLOAT_UNIT) + 4_503_599_627_370_496.0).to_bits() as u32;
            invalid |= (*dosage < 0.0) | (*dosage > 2.0);
            used_bits |= if dosage.is_nan() { 0 } else { whole };
            *value = if dosage.is_nan() { MISSING } else { whole };
        }
        let spare = used_bits.trailing_zeros();
        // The arithmetic shift leaves MISSING as it is.
        values.iter_mut().for_each(|value| *value = (*value as i32 >> spare) as u32);
        (!invalid).then_some(FLOAT_UNIT >> spare)
    }
}

#[cfg(test)]
mod tests;
