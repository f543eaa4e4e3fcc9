//! BCF records. noodles reads the header and the site; GT and DS are taken from the raw arrays.

use std::io::{self, BufRead};

use noodles_bcf as bcf;
use noodles_vcf::Header;
use noodles_vcf::variant::record::AlternateBases;

use super::Records;
use super::record::{ABSENT, Fields, Record, Site, UNKNOWN, too_many_alleles};

const FLOAT: u8 = 5;

pub struct Binary {
    header: Header,
}

/// Reads the header and returns the sample IDs.
pub fn open(reader: &mut dyn BufRead) -> io::Result<(Binary, Vec<String>)> {
    let header = bcf::io::Reader::from(reader).read_header()?;
    let ids = header.sample_names().iter().cloned().collect();
    Ok((Binary { header }, ids))
}

impl Records for Binary {
    type Raw = bcf::Record;

    fn next(&self, reader: &mut dyn BufRead) -> io::Result<Option<(bcf::Record, usize)>> {
        let mut record = bcf::Record::default();
        let size = bcf::io::Reader::from(reader).read_record(&mut record)?;
        Ok((size > 0).then_some((record, size)))
    }

    fn parse(&self, raw: &bcf::Record, use_dosages: bool) -> Result<Record, String> {
        let describe = |error: io::Error| error.to_string();
        let (ids, reference, alts) = (raw.ids(), raw.reference_bases(), raw.alternate_bases());
        let mut alts: Vec<&[u8]> = alts
            .iter()
            .map(|alt| alt.map(|alt| alt.unwrap_or(".").as_bytes()))
            .collect::<io::Result<_>>()
            .map_err(describe)?;
        if alts.is_empty() {
            alts.push(b".");
        }
        let site = Site {
            chromosome: raw
                .reference_sequence_name(self.header.string_maps())
                .map_err(describe)?
                .as_bytes(),
            position: raw
                .variant_start()
                .transpose()
                .map_err(describe)?
                .map_or(0, |start| start.get() as u64),
            id: ids.as_ref(),
            reference: reference.as_ref(),
            alts,
        };
        let samples = raw.samples().map_err(describe)?;
        let (mut rest, mut fields) = (samples.as_ref(), Fields::default());
        for _ in 0..samples.format_count() {
            let series = Series::take(&mut rest, self.header.sample_names().len())
                .ok_or("damaged sample data")?;
            match self.header.string_maps().strings().get_index(series.key) {
                Some("GT") if !series.bytes.is_empty() => fields.calls = Some(series.calls()?),
                Some("DS") if use_dosages && series.kind == FLOAT && !series.bytes.is_empty() => {
                    fields.dosages = Some(series.dosages(site.alts.len()));
                }
                _ => {}
            }
        }
        Record::new(&site, &fields)
    }
}

/// One FORMAT field: `length` values for each sample.
struct Series<'a> {
    key: usize,
    kind: u8,
    length: usize,
    bytes: &'a [u8],
}

fn width(kind: u8) -> usize {
    match kind {
        2 => 2,
        3 | FLOAT => 4,
        _ => 1,
    }
}

#[inline]
fn integer(bytes: &[u8]) -> i32 {
    let (last, low) = (bytes[bytes.len() - 1], &bytes[..bytes.len() - 1]);
    low.iter().rfold(i32::from(last as i8), |high, byte| high << 8 | i32::from(*byte))
}

fn take_typed_integer(rest: &mut &[u8]) -> Option<usize> {
    let kind = rest.split_off_first()? & 15;
    integer(rest.split_off(..width(kind))?).try_into().ok()
}

impl<'a> Series<'a> {
    fn take(rest: &mut &'a [u8], samples: usize) -> Option<Self> {
        let key = take_typed_integer(rest)?;
        let descriptor = rest.split_off_first()?;
        let (kind, short) = (descriptor & 15, usize::from(descriptor >> 4));
        let length = if short == 15 { take_typed_integer(rest)? } else { short };
        Some(Self { key, kind, length, bytes: rest.split_off(..samples * length * width(kind))? })
    }

    fn calls(&self) -> Result<Vec<[i16; 2]>, String> {
        // A value is (allele + 1) x 2 + phased. Negative ones are the missing and end marks.
        let allele = |value: i32| match value {
            0.. => ((value >> 1) - 1).min(i16::MAX.into()) as i16,
            _ if value & 1 == 0 => UNKNOWN,
            _ => ABSENT,
        };
        match (width(self.kind), self.length) {
            (1, 2) => {
                let pairs = self.bytes.as_chunks::<2>().0.iter();
                Ok(pairs.map(|pair| pair.map(|byte| allele((byte as i8).into()))).collect())
            }
            (width, length @ 1..=2) => {
                let call = |sample: &[u8]| {
                    let second =
                        if length == 2 { allele(integer(&sample[width..])) } else { ABSENT };
                    [allele(integer(&sample[..width])), second]
                };
                Ok(self.bytes.chunks_exact(width * length).map(call).collect())
            }
            _ => Err(too_many_alleles()),
        }
    }

    /// BCF's missing and end marks are both NaNs.
    fn dosages(&self, alts: usize) -> Vec<f64> {
        let samples = self.bytes.as_chunks::<4>().0.chunks_exact(self.length);
        let value = |bytes: &[u8; 4]| f64::from(f32::from_le_bytes(*bytes));
        samples
            .flat_map(|sample| (0..alts).map(move |alt| sample.get(alt).map_or(f64::NAN, value)))
            .collect()
    }
}
