//! BGEN 1.1 to 1.3.

mod chromosomes;
mod header;
mod index;
mod probabilities;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use self::chromosomes::{FromIds, is_blank};
use self::header::{Compression, Cursor, Header};
use super::{Block, Source, Variants, printable};
use crate::{Error, Progress, Result};

/// The most bytes that one variant's probabilities may take for each sample.
const MAX_BYTES_PER_SAMPLE: usize = 4096;

const NO_CHROMOSOME: &str = "variants have a blank chromosome, and their IDs do not give it; \
                             name it with --oxford-single-chr, or put {chr} in the path";

/// Where one row is, and which allele it counts.
struct Entry {
    /// Of the probabilities, or of the whole variant if the file is indexed.
    offset: u64,
    length: u32,
    allele: u16,
    signature: u16,
}

pub struct Bgen {
    path: PathBuf,
    file: File,
    header: Header,
    entries: Vec<Entry>,
    /// Whether the variant table comes from an index, which each read then checks.
    pub is_indexed: bool,
}

#[derive(Default)]
pub struct Options<'a> {
    /// The rows of a .bgi file as text. They are ignored if they do not fit the file.
    pub index: Option<&'a [u8]>,
    /// For variants whose own is blank.
    pub chromosome: Option<&'a [u8]>,
    pub ref_last: bool,
}

impl Bgen {
    /// Also returns the variant table and the sample IDs, which are empty if the file has none.
    pub fn open(
        path: &Path,
        options: &Options,
        progress: &Progress,
    ) -> Result<(Self, Variants, Vec<String>)> {
        let mut cursor = Cursor::open(path)?;
        let (header, ids) = cursor.header()?;
        let index = options.index.and_then(|text| index::parse(text, &header, cursor.size));
        let mut variants = Variants::default();
        let mut entries = Vec::new();
        let mut from_ids = FromIds::default();
        let mut next = header.first_variant;
        for at in 0..header.variants {
            progress.check()?;
            let listed = index.as_ref().map(|rows| &rows[at]);
            let site = match listed.and_then(index::Listed::site) {
                Some(site) if options.chromosome.is_some() || !is_blank(&site.chromosome) => site,
                _ => cursor.site(&header, next)?,
            };
            let (offset, length) = listed.map_or((site.offset, site.length), |x| (x.start, x.size));
            let signature = listed.map_or(0, |_| site.signature(&site.rsid));
            next = offset + u64::from(length);
            let chromosome = if is_blank(&site.chromosome) {
                let found = options.chromosome.or_else(|| from_ids.find(&site));
                found.ok_or_else(|| Error::malformed(path, NO_CHROMOSOME))?
            } else {
                &site.chromosome
            };
            let reference = if options.ref_last { site.alleles.len() - 1 } else { 0 };
            for allele in (0..site.alleles.len()).filter(|allele| *allele != reference) {
                let [reference, alt] = [reference, allele].map(|at| &site.alleles[at]);
                variants.push(chromosome, site.position.into(), site.id(), reference, alt);
                entries.push(Entry { offset, length, allele: allele as u16, signature });
            }
        }
        if from_ids.are_serial() {
            return Err(Error::malformed(path, NO_CHROMOSOME));
        }
        if next < cursor.size {
            let problem = format!(
                "the header counts {} variants, but {} more bytes follow them; \
                 write the file again, or join its parts with cat-bgen",
                header.variants,
                cursor.size - next
            );
            return Err(Error::malformed(path, problem));
        }
        let file = cursor.into_file();
        let bgen = Self { path: path.into(), file, header, entries, is_indexed: index.is_some() };
        Ok((bgen, variants, ids))
    }

    /// The stored probabilities among an entry's bytes.
    fn probabilities<'a>(&self, entry: &Entry, bytes: &'a [u8]) -> Result<&'a [u8]> {
        if !self.is_indexed {
            return Ok(bytes);
        }
        match Cursor::over(&self.path, bytes).site(&self.header, 0) {
            Ok(site)
                if site.offset + u64::from(site.length) == bytes.len() as u64
                    && [&site.rsid, site.id()]
                        .iter()
                        .any(|id| site.signature(id) == entry.signature) =>
            {
                Ok(&bytes[site.offset as usize..])
            }
            _ => {
                let problem = format!(
                    "the variant at byte {} is not the one that its .bgi lists; \
                     index the file again, or remove the .bgi",
                    entry.offset
                );
                Err(Error::malformed(&self.path, problem))
            }
        }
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

    fn ids(&self, variants: &[u32]) -> Result<Vec<String>> {
        let mut cursor = Cursor::open(&self.path)?;
        let id = |variant: &u32| {
            let site = cursor.site(&self.header, self.entries[*variant as usize].offset)?;
            Ok(String::from_utf8_lossy(&printable(site.id()).collect::<Vec<_>>()).into_owned())
        };
        variants.iter().map(id).collect()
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
                .inflate(self.probabilities(entry, &stored)?, &mut bytes)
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
