//! The parts of a BGEN file that are not genotypes.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use crate::genotypes::MAX_SAMPLES;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    None,
    Zlib,
    Zstd,
}

pub struct Header {
    pub samples: usize,
    pub variants: usize,
    pub first_variant: u64,
    pub compression: Compression,
    /// Layout 1, of BGEN 1.1.
    pub legacy: bool,
}

/// A variant's names, and where its genotypes are stored.
pub struct Site {
    /// The specification's "variant identifier".
    pub name: Vec<u8>,
    pub rsid: Vec<u8>,
    pub chromosome: Vec<u8>,
    pub position: u32,
    pub alleles: Vec<Vec<u8>>,
    pub offset: u64,
    pub length: u32,
}

impl Site {
    pub fn id(&self) -> &[u8] {
        if matches!(&self.rsid[..], b"" | b".") { &self.name } else { &self.rsid }
    }

    /// A digest of what an index says of the variant, if it calls it `id`.
    pub fn signature(&self, id: &[u8]) -> u16 {
        let listed = (&self.chromosome, self.position, id, &self.alleles);
        BuildHasherDefault::<DefaultHasher>::new().hash_one(listed) as u16
    }
}

/// Checks every length against the size of the file before using it.
pub struct Cursor<'a, R> {
    path: &'a Path,
    reader: R,
    position: u64,
    pub size: u64,
}

impl<'a> Cursor<'a, BufReader<File>> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::io(path))?;
        let size = file.metadata().map_err(Error::io(path))?.len();
        Ok(Self { path, reader: BufReader::with_capacity(1024, file), position: 0, size })
    }

    pub fn into_file(self) -> File {
        self.reader.into_inner()
    }
}

impl<'a> Cursor<'a, io::Cursor<&'a [u8]>> {
    /// Over one variant's bytes.
    pub fn over(path: &'a Path, bytes: &'a [u8]) -> Self {
        Self { path, reader: io::Cursor::new(bytes), position: 0, size: bytes.len() as u64 }
    }
}

impl<R: Read + Seek> Cursor<'_, R> {
    pub fn header(&mut self) -> Result<(Header, Vec<String>)> {
        let (offset, length) = (self.u32()?, self.u32()?);
        let (variants, samples) = (self.u32()? as usize, self.u32()? as usize);
        if ![*b"bgen", [0; 4]].contains(&self.array()?) || length < 20 || length > offset {
            return Err(self.malformed("not a BGEN file: its header is wrong"));
        }
        if samples == 0 || samples > MAX_SAMPLES || variants as u64 > self.size / 16 {
            return Err(self.malformed(format!(
                "the header claims {samples} samples and {variants} variants in {} bytes; \
                 the file is damaged, or past the limit of {MAX_SAMPLES} samples",
                self.size
            )));
        }
        self.seek(length.into())?;
        let flags = self.u32()?;
        let compression = match flags & 3 {
            0 => Compression::None,
            1 => Compression::Zlib,
            2 => Compression::Zstd,
            _ => return Err(self.malformed("the header names an unknown compression")),
        };
        let layout = flags >> 2 & 15;
        if !(1..=2).contains(&layout) {
            return Err(self.malformed(format!("layout {layout} is not one of BGEN 1.1 to 1.3")));
        }
        let mut ids = Vec::new();
        if flags >> 31 == 1 {
            self.u32()?;
            if self.u32()? as usize != samples {
                return Err(self.malformed("the header gives two different numbers of samples"));
            }
            for _ in 0..samples {
                ids.push(String::from_utf8_lossy(&self.short_text()?).into_owned());
            }
        }
        let first_variant = u64::from(offset) + 4;
        Ok((Header { samples, variants, first_variant, compression, legacy: layout == 1 }, ids))
    }

    pub fn site(&mut self, header: &Header, start: u64) -> Result<Site> {
        self.seek(start)?;
        if header.legacy {
            self.u32()?;
        }
        let (name, rsid, chromosome) = (self.short_text()?, self.short_text()?, self.short_text()?);
        let position = self.u32()?;
        let count = if header.legacy { 2 } else { self.u16()? };
        if count == 0 {
            return Err(self.malformed(format!("the variant at byte {start} has no alleles")));
        }
        let allele = |_| self.u32().and_then(|length| self.bytes(length));
        let alleles = (0..count).map(allele).collect::<Result<_>>()?;
        let plain = header.legacy && header.compression == Compression::None;
        let length = if plain { 6 * header.samples as u32 } else { self.u32()? };
        self.require(self.position + u64::from(length))?;
        Ok(Site { name, rsid, chromosome, position, alleles, offset: self.position, length })
    }

    fn malformed(&self, problem: impl Into<String>) -> Error {
        Error::malformed(self.path, problem)
    }

    fn require(&self, end: u64) -> Result<()> {
        if end <= self.size {
            return Ok(());
        }
        let problem = format!(
            "the file is truncated: it has {} bytes, but a record ends at {end}",
            self.size
        );
        Err(self.malformed(problem))
    }

    fn seek(&mut self, position: u64) -> Result<()> {
        self.require(position)?;
        let distance = position as i64 - self.position as i64;
        self.position = position;
        self.reader.seek_relative(distance).map_err(Error::io(self.path))
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        self.reader.read_exact(bytes).map_err(Error::io(self.path))
    }

    fn bytes(&mut self, length: u32) -> Result<Vec<u8>> {
        self.require(self.position + u64::from(length))?;
        let mut bytes = vec![0; length as usize];
        self.fill(&mut bytes).map(|()| bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn short_text(&mut self) -> Result<Vec<u8>> {
        self.u16().and_then(|length| self.bytes(length.into()))
    }
}
