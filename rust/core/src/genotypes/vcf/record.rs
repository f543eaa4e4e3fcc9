//! One VCF or BCF record, from its per-sample fields to a row for each ALT allele.

use super::spool::Stored;
use crate::genotypes::Variants;

/// An allele slot beyond a sample's ploidy.
pub const ABSENT: i16 = -2;
/// An allele that was not called.
pub const UNKNOWN: i16 = -1;
/// Imputation programs round, so a dosage may stray this far outside its range.
const ROUNDING: f64 = 0.01;

pub struct Site<'a> {
    pub chromosome: &'a [u8],
    pub position: u64,
    pub id: &'a [u8],
    pub reference: &'a [u8],
    pub alts: Vec<&'a [u8]>,
}

#[derive(Default)]
pub struct Fields {
    /// GT, by sample.
    pub calls: Option<Vec<[i16; 2]>>,
    /// DS, by sample and ALT allele; NaN where missing.
    pub dosages: Option<Vec<f64>>,
}

pub struct Record {
    pub variants: Variants,
    pub rows: Vec<Stored>,
    pub haploid_on_x: Vec<u32>,
}

impl Record {
    pub fn new(site: &Site, fields: &Fields) -> Result<Self, String> {
        let name = site.chromosome.to_ascii_uppercase();
        let name = name.trim_prefix(b"CHR");
        let on_x = matches!(name, b"X" | b"23");
        let always_haploid = matches!(name, b"Y" | b"24" | b"M" | b"MT" | b"26");
        let alts = site.alts.len();
        let calls = fields.calls.as_deref();
        let highest = calls.unwrap_or_default().as_flattened().iter().fold(0, |a, b| a.max(*b));
        if highest as usize > alts {
            return Err(format!("a genotype names allele {highest}, but ALT lists {alts}"));
        }
        let mut record =
            Self { variants: Variants::default(), rows: Vec::new(), haploid_on_x: Vec::new() };
        if on_x && let Some(calls) = calls {
            let haploid = (0..).zip(calls).filter(|(_, call)| call[0] >= 0 && call[1] == ABSENT);
            record.haploid_on_x = haploid.map(|pair| pair.0).collect();
        }
        for (index, alt) in site.alts.iter().enumerate() {
            record.variants.push(site.chromosome, site.position, site.id, site.reference, alt);
            let allele = index as i16 + 1;
            record.rows.push(match (&fields.dosages, calls) {
                (Some(_), None) if on_x => {
                    return Err("DS without GT on chromosome X does not say who is haploid; \
                                export the file again with GT"
                        .into());
                }
                (Some(dosages), _) => {
                    let of_allele = dosages.iter().skip(index).step_by(alts).enumerate();
                    let scaled = of_allele.map(|(sample, dosage)| {
                        let call = calls.map(|calls| calls[sample]);
                        diploid_dosage(*dosage, call, allele, always_haploid)
                    });
                    Stored::dosages(&scaled.collect::<Result<Vec<_>, _>>()?)
                }
                (None, Some(calls)) => Stored::calls(
                    &calls.iter().map(|call| count(*call, allele)).collect::<Vec<_>>(),
                ),
                (None, None) => return Err("FORMAT has neither GT nor DS".into()),
            });
        }
        Ok(record)
    }
}

/// Copies of `allele` on the diploid scale, or -1 if any allele is unknown.
#[inline]
fn count([first, second]: [i16; 2], allele: i16) -> i8 {
    let second = if second == ABSENT { first } else { second };
    if first < 0 || second < 0 {
        -1
    } else {
        i8::from(first == allele) + i8::from(second == allele)
    }
}

/// As in PLINK 2, a sample with a GT but no DS takes its call.
#[inline]
fn diploid_dosage(
    dosage: f64,
    call: Option<[i16; 2]>,
    allele: i16,
    always_haploid: bool,
) -> Result<f64, String> {
    if dosage.is_nan() {
        let count = call.map_or(-1, |call| count(call, allele));
        return Ok(if count < 0 { f64::NAN } else { count.into() });
    }
    let haploid =
        call.map_or(always_haploid, |call| call[1] == ABSENT && (call[0] >= 0 || always_haploid));
    let ploidy = if haploid { 1.0 } else { 2.0 };
    if !(-ROUNDING..=ploidy + ROUNDING).contains(&dosage) {
        return Err(format!("DS is {dosage}, outside 0 to {ploidy}"));
    }
    Ok(dosage.clamp(0.0, ploidy) * (2.0 / ploidy))
}

/// The complaint about a GT with three or more alleles.
pub fn too_many_alleles() -> String {
    "a genotype has more than two alleles; only haploid and diploid calls are supported".into()
}
