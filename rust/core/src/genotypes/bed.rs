//! PLINK 1 .bed files.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Block, Row, Source};
use crate::{Error, Progress, Result};

const MAGIC: [u8; 3] = [0x6c, 0x1b, 0x01];
/// Rows shorter than this are read several at a time, to save system calls.
const SHORT_ROW: usize = 8192;

/// A .bed file, read by position rather than mapped: a file that shrinks is then an error, not a crash.
pub struct Bed {
    path: PathBuf,
    file: File,
    samples: usize,
    variants: usize,
}

impl Bed {
    /// Opens `path` and checks it against the sizes of its .fam and .bim.
    pub fn open(path: &Path, samples: usize, variants: usize) -> Result<Self> {
        let file = File::open(path).map_err(Error::io(path))?;
        let mut magic = [0; 3];
        file.read_exact_at(&mut magic, 0).map_err(Error::io(path))?;
        if magic != MAGIC {
            let problem = match magic {
                [0x6c, 0x1b, 0] => "this .bed is sample-major; rewrite it with plink --make-bed",
                _ => "not a PLINK .bed file: it does not start with the bytes 6c 1b 01",
            };
            return Err(Error::malformed(path, problem));
        }
        let size = file.metadata().map_err(Error::io(path))?.len();
        let expected = 3 + variants as u64 * samples.div_ceil(4) as u64;
        if size != expected {
            let problem = format!(
                "the file has {size} bytes, but {samples} samples (.fam) and {variants} variants \
                 (.bim) need {expected}; it is truncated, or the three files do not belong together"
            );
            return Err(Error::malformed(path, problem));
        }
        Ok(Self { path: path.into(), file, samples, variants })
    }
}

impl Source for Bed {
    fn samples(&self) -> usize {
        self.samples
    }

    fn variants(&self) -> usize {
        self.variants
    }

    fn read(&self, variants: &[u32]) -> Result<Block> {
        let width = self.samples.div_ceil(4);
        let read = |variant: u32, bytes: &mut [u8]| {
            let offset = 3 + u64::from(variant) * width as u64;
            self.file.read_exact_at(bytes, offset).map_err(Error::io(&self.path))
        };
        let (first, last) = (variants.iter().min(), variants.iter().max());
        let (first, span) = first.zip(last).map_or((0, 0), |(a, b)| (*a, (b - a) as usize + 1));
        if span * width > SHORT_ROW * variants.len() {
            return Block::from_calls(variants.len(), self.samples, |at, row| {
                read(variants[at], row)
            });
        }
        let mut bytes = vec![0; span * width];
        read(first, &mut bytes)?;
        Block::from_calls(variants.len(), self.samples, |at, row| {
            row.copy_from_slice(&bytes[(variants[at] - first) as usize * width..][..width]);
            Ok(())
        })
    }
}

/// Writes every variant of `source` as hard calls.
pub fn write(source: &dyn Source, path: &Path, progress: &Progress) -> Result<()> {
    let file = File::create(path).map_err(Error::io(path))?;
    file.write_all_at(&MAGIC, 0).map_err(Error::io(path))?;
    let width = source.samples().div_ceil(4);
    let variants: Vec<u32> = (0..source.variants() as u32).collect();
    // Small blocks stay in cache between being made and being written.
    let size = ((1 << 19) / width.max(1)).clamp(16, 1024);
    variants.chunks(size).par_bridge().try_for_each(|variants| {
        let mut bytes = Vec::with_capacity(variants.len() * width);
        for row in source.read(variants)?.calls().rows() {
            if let Row::Calls { words, .. } = row {
                bytes.extend_from_slice(&bytemuck::cast_slice(words)[..width]);
            }
        }
        let offset = 3 + u64::from(variants[0]) * width as u64;
        file.write_all_at(&bytes, offset).map_err(Error::io(path))?;
        progress.advance(variants.len())
    })
}
