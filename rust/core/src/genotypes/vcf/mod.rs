//! VCF and BCF.
//!
//! Neither can be read out of order, and parsing costs more than a scan, so a file is parsed once
//! into a temporary spool of compact rows.

mod binary;
mod record;
mod spool;
#[cfg(test)]
mod tests;
mod text;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::num::NonZero;
use std::path::Path;

use rayon::prelude::*;

use self::record::Record;
pub use self::spool::Spool;
use super::{MAX_SAMPLES, Variants};
use crate::{Error, Progress, Result};

/// Bytes of records parsed in one parallel batch.
const BATCH: usize = 8 << 20;
/// The empty block that ends every whole BGZF file.
const BGZF_END: &[u8; 28] =
    b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";

pub struct Vcf {
    pub spool: Spool,
    pub variants: Variants,
    pub ids: Vec<String>,
    /// For each sample, whether it has a haploid call on chromosome X.
    pub haploid_on_x: Vec<bool>,
}

/// What the text and the binary form have in common.
trait Records: Sync {
    type Raw: Send + Sync;

    /// The next unparsed record and its size in bytes.
    fn next(&self, reader: &mut dyn BufRead) -> std::io::Result<Option<(Self::Raw, usize)>>;

    fn parse(&self, raw: &Self::Raw, use_dosages: bool) -> std::result::Result<Record, String>;
}

/// Parses a plain, gzip or BGZF file. A record's DS is used in place of its GT if `use_dosages`.
pub fn open(path: &Path, use_dosages: bool, progress: &Progress) -> Result<Vcf> {
    let mut reader = decompress(path)?;
    if reader.fill_buf().map_err(Error::io(path))?.starts_with(b"BCF") {
        let (records, ids) = binary::open(&mut reader).map_err(Error::io(path))?;
        convert(path, &mut reader, &records, ids, use_dosages, progress)
    } else {
        let (records, ids) = text::open(&mut reader).map_err(Error::io(path))?;
        convert(path, &mut reader, &records, ids, use_dosages, progress)
    }
}

fn decompress(path: &Path) -> Result<Box<dyn BufRead>> {
    let open = || -> std::io::Result<Box<dyn BufRead>> {
        let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
        let start = file.fill_buf()?;
        if !start.starts_with(&BGZF_END[..2]) {
            return Ok(Box::new(file));
        }
        if start.get(12..14) != Some(b"BC") {
            let gzip = flate2::bufread::MultiGzDecoder::new(file);
            return Ok(Box::new(BufReader::with_capacity(1 << 18, gzip)));
        }
        let mut end = [0; BGZF_END.len()];
        file.seek(std::io::SeekFrom::End(-(end.len() as i64)))?;
        file.read_exact(&mut end)?;
        if &end != BGZF_END {
            return Err(std::io::ErrorKind::UnexpectedEof.into());
        }
        file.rewind()?;
        let workers =
            NonZero::new(rayon::current_num_threads() / 2).unwrap_or(NonZero::<usize>::MIN);
        Ok(Box::new(noodles_bgzf::io::MultithreadedReader::with_worker_count(workers, file)))
    };
    open().map_err(Error::io(path))
}

fn convert(
    path: &Path,
    reader: &mut dyn BufRead,
    records: &impl Records,
    ids: Vec<String>,
    use_dosages: bool,
    progress: &Progress,
) -> Result<Vcf> {
    if ids.is_empty() || ids.len() > MAX_SAMPLES {
        let problem = format!("the file has {} samples; it needs 1 to {MAX_SAMPLES}", ids.len());
        return Err(Error::malformed(path, problem));
    }
    let (spool, haploid_on_x) = (Spool::new(ids.len())?, vec![false; ids.len()]);
    let mut vcf = Vcf { spool, variants: Variants::default(), ids, haploid_on_x };
    let mut done = 0;
    loop {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH * rayon::current_num_threads().div_ceil(2) {
            let Some((raw, size)) = records.next(reader).map_err(Error::io(path))? else { break };
            batch.push(raw);
            bytes += size;
        }
        if batch.is_empty() {
            return Ok(vcf);
        }
        let parsed: Vec<_> = batch.par_iter().map(|raw| records.parse(raw, use_dosages)).collect();
        for record in parsed {
            done += 1;
            let record = record
                .map_err(|problem| Error::malformed(path, format!("record {done}: {problem}")))?;
            vcf.variants.text.extend(record.variants.text);
            record.haploid_on_x.iter().for_each(|sample| vcf.haploid_on_x[*sample as usize] = true);
            record.rows.iter().try_for_each(|row| vcf.spool.push(row))?;
        }
        progress.check()?;
    }
}
