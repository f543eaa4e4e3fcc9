//! Parsed rows in a nameless temporary file, which vanishes with the process.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::genotypes::block::{pack_counts, quantise};
use crate::genotypes::{Block, MISSING, Source};
use crate::{Error, Result};

/// One row as it is kept: .bed bytes, or compressed dosages with their unit.
pub struct Stored {
    bytes: Vec<u8>,
    unit: Option<u32>,
}

impl Stored {
    pub(super) fn calls(counts: &[i8]) -> Self {
        let mut bytes = vec![0; counts.len().div_ceil(4)];
        pack_counts(counts, &mut bytes);
        Self { bytes, unit: None }
    }

    pub(super) fn dosages(dosages: &[f64]) -> Self {
        let mut values = vec![0; dosages.len()];
        let unit = quantise(dosages, &mut values).expect("dosages were clamped to 0..=2");
        let bytes = zstd::bulk::compress(bytemuck::cast_slice(&values), -1);
        Self { bytes: bytes.expect("compressing in memory cannot fail"), unit: Some(unit) }
    }
}

pub struct Spool {
    file: File,
    samples: usize,
    /// Where each row starts, and where the last one ends.
    offsets: Vec<u64>,
    units: Vec<Option<u32>>,
    has_dosages: bool,
}

fn failure(source: io::Error) -> Error {
    Error::Io { path: std::env::temp_dir(), source }
}

impl Spool {
    pub(super) fn new(samples: usize) -> Result<Self> {
        let file = tempfile::tempfile().map_err(failure)?;
        Ok(Self { file, samples, offsets: vec![0], units: Vec::new(), has_dosages: false })
    }

    pub(super) fn push(&mut self, row: &Stored) -> Result<()> {
        let end = self.offsets[self.units.len()];
        self.file.write_all_at(&row.bytes, end).map_err(failure)?;
        self.offsets.push(end + row.bytes.len() as u64);
        self.units.push(row.unit);
        self.has_dosages |= row.unit.is_some();
        Ok(())
    }

    fn calls(&self, variants: &[u32]) -> io::Result<Block> {
        Block::from_calls(variants.len(), self.samples, |at, row| {
            self.file.read_exact_at(row, self.offsets[variants[at] as usize])
        })
    }

    fn dosages(&self, variant: u32, values: &mut [u32]) -> io::Result<u32> {
        let index = variant as usize;
        let Some(unit) = self.units[index] else {
            let whole = |dosage: f64| if dosage.is_nan() { MISSING } else { dosage as u32 };
            self.calls(&[variant])?.row(0).write(values, whole);
            return Ok(1);
        };
        let mut bytes = vec![0; (self.offsets[index + 1] - self.offsets[index]) as usize];
        self.file.read_exact_at(&mut bytes, self.offsets[index])?;
        zstd::bulk::decompress_to_buffer(&bytes, bytemuck::cast_slice_mut(values))?;
        Ok(unit)
    }
}

impl Source for Spool {
    fn samples(&self) -> usize {
        self.samples
    }

    fn variants(&self) -> usize {
        self.units.len()
    }

    fn has_dosages(&self) -> bool {
        self.has_dosages
    }

    fn read(&self, variants: &[u32]) -> Result<Block> {
        if !self.has_dosages {
            return self.calls(variants).map_err(failure);
        }
        let row = |at: usize, values: &mut [u32]| self.dosages(variants[at], values);
        Block::from_dosages(variants.len(), self.samples, row).map_err(failure)
    }
}
