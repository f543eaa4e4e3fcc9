//! BGEN 1.1 to 1.3.

mod header;
mod probabilities;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use self::header::{Compression, Cursor, Header};
use super::{Block, Source, Variants};
use crate::{Error, Progress, Result};

/// The most bytes that one variant's probabilities may take for each sample.
const MAX_BYTES_PER_SAMPLE: usize = 4096;

/// Where one row's probabilities are, and which allele it counts.
struct Entry {
    offset: u64,
    length: u32,
    allele: u16,
}

pub struct Bgen {
    path: PathBuf,
    file: File,
    header: Header,
    entries: Vec<Entry>,
}

impl Bgen {
    /// Reads the variant table: all of it, or only the variants that start at `offsets`.
    ///
    /// Also returns the sample IDs, which are empty if the file has none.
    pub fn open(
        path: &Path,
        offsets: Option<&[u64]>,
        ref_last: bool,
        progress: &Progress,
    ) -> Result<(Self, Variants, Vec<String>)> {
        let mut cursor = Cursor::open(path)?;
        let (header, ids) = cursor.header()?;
        let (mut variants, mut entries) = (Variants::default(), Vec::new());
        let mut next = header.first_variant;
        for index in 0..offsets.map_or(header.variants, <[u64]>::len) {
            progress.check()?;
            let site = cursor.site(&header, offsets.map_or(next, |offsets| offsets[index]))?;
            next = site.offset + u64::from(site.length);
            let reference = if ref_last { site.alleles.len() - 1 } else { 0 };
            for (allele, alt) in site.alleles.iter().enumerate().filter(|pair| pair.0 != reference)
            {
                let position = site.position.into();
                variants.push(&site.chromosome, position, &site.id, &site.alleles[reference], alt);
                entries.push(Entry {
                    offset: site.offset,
                    length: site.length,
                    allele: allele as u16,
                });
            }
        }
        Ok((Self { path: path.into(), file: cursor.into_file(), header, entries }, variants, ids))
    }

    fn inflate(&self, stored: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let Header { samples, compression, legacy, .. } = self.header;
        if compression == Compression::None {
            stored.clone_into(out);
            return Some(());
        }
        let (size, packed) = if legacy {
            (6 * samples, stored)
        } else {
            let (size, packed) = stored.split_first_chunk()?;
            (u32::from_le_bytes(*size) as usize, packed)
        };
        if size > MAX_BYTES_PER_SAMPLE * (samples + 1) {
            return None;
        }
        out.resize(size, 0);
        let written = if compression == Compression::Zlib {
            libdeflater::Decompressor::new().zlib_decompress(packed, out).ok()?
        } else {
            zstd::bulk::decompress_to_buffer(packed, out).ok()?
        };
        (written == size).then_some(())
    }
}

impl Source for Bgen {
    fn samples(&self) -> usize {
        self.header.samples
    }

    fn variants(&self) -> usize {
        self.entries.len()
    }

    fn has_dosages(&self) -> bool {
        true
    }

    fn read(&self, variants: &[u32]) -> Result<Block> {
        let (mut stored, mut bytes) = (Vec::new(), Vec::new());
        Block::from_dosages(variants.len(), self.header.samples, |at, values| {
            let entry = &self.entries[variants[at] as usize];
            stored.resize(entry.length as usize, 0);
            self.file.read_exact_at(&mut stored, entry.offset).map_err(Error::io(&self.path))?;
            let decode =
                if self.header.legacy { probabilities::legacy } else { probabilities::packed };
            let unit = self
                .inflate(&stored, &mut bytes)
                .and_then(|()| decode(&bytes, entry.allele.into(), values));
            unit.ok_or_else(|| {
                let problem = format!(
                    "the genotypes at byte {} are damaged; copy the file again",
                    entry.offset
                );
                Error::malformed(&self.path, problem)
            })
        })
    }
}
