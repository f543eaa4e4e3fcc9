use std::collections::HashMap;
use std::io::Write;

use super::{BGZF_END, Chromosome, Vcf, open};
use crate::genotypes::Source;
use crate::{Progress, Result};

const HEADER: &str = "##fileformat=VCFv4.3\n#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c d";
const NAN: f64 = f64::NAN;

/// A file of four samples, from records whose columns are separated by spaces.
fn text(records: &[&str]) -> String {
    format!("{HEADER}\n{}\n", records.join("\n")).replace(' ', "\t")
}

fn read(bytes: impl AsRef<[u8]>, use_dosages: bool) -> Result<Vcf> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    open(file.path(), use_dosages, &Progress::default())
}

fn complaint(bytes: impl AsRef<[u8]>) -> String {
    let source = read(bytes, true).and_then(|vcf| vcf.into_source(HashMap::new()));
    source.err().expect("the file should be refused").to_string()
}

/// Everyone is haploid on Y, and elsewhere those whose calls mostly are.
#[track_caller]
fn assert_rows(vcf: Vcf, expected: &[[f64; 4]]) {
    let by_calls = |x: &Chromosome| (x.name.clone(), x.balance.iter().map(|x| *x > 0).collect());
    let mut haploid: HashMap<_, _> = vcf.chromosomes.iter().map(by_calls).collect();
    haploid.insert("Y".into(), vec![true; 4]);
    let source = vcf.into_source(haploid).unwrap();
    let variants: Vec<u32> = (0..source.variants() as u32).collect();
    let rows: Vec<_> = source.read(&variants).unwrap().rows().map(|row| row.to_floats()).collect();
    // As text, NaN equals NaN.
    assert_eq!(format!("{rows:.7?}"), format!("{expected:.7?}"));
}

#[test]
fn calls_count_alt_alleles_whatever_their_phase() {
    let records = [
        "1 10 . A G . . . GT 0/0 0|1 1|0 1/1",
        "1 20 . A G . . . GT:DP 0/0:9 0|1:. 1|0 |1|1:30",
        "1 30 . A G . . . GT ./. .|1 0/. 0/1",
        "1 40 . A G . . . GT:DP . ./1:3 ./.:0 0/1:3",
    ];
    let vcf = read(text(&records), true).unwrap();
    let complete = [0.0, 1.0, 1.0, 2.0];
    let gapped = [NAN, NAN, NAN, 1.0];
    assert_eq!(vcf.header.ids, ["a", "b", "c", "d"]);
    assert!(!vcf.spool.has_dosages());
    assert_rows(vcf, &[complete, complete, gapped, gapped]);
}

#[test]
fn each_alt_allele_gets_a_row() {
    let records = [
        "chr2 10 rs1 A G,TT . . . GT 0/2 1/2 2|2 1/1",
        "chr2 20 . C A,T . . . GT:DS 0/2:0.1,0.9 1/2:.,. 2/2:0,1.8 ./.:.",
    ];
    let vcf = read(text(&records), true).unwrap();
    assert_eq!(
        str::from_utf8(&vcf.variants.text).unwrap().replace('\t', " "),
        "chr2 10 rs1 A G\nchr2 10 rs1 A TT\nchr2 20 . C A\nchr2 20 . C T\n"
    );
    assert_rows(
        vcf,
        &[[0.0, 1.0, 0.0, 2.0], [1.0, 1.0, 2.0, 0.0], [0.1, 1.0, 0.0, NAN], [0.9, 1.0, 1.8, NAN]],
    );
}

#[test]
fn dosages_replace_calls_only_on_request() {
    let file = text(&[
        "1 10 . A G . . . GT:GQ:DS 0/0:9:0.25 0/1:9:. 1/1:9:2.004 ./.:9:1e-1",
        "1 20 . A G . . . GT 0/1 ./. 1/1 0/0",
    ]);
    let calls = [1.0, NAN, 2.0, 0.0];
    assert_rows(read(&file, true).unwrap(), &[[0.25, 1.0, 2.0, 0.1], calls]);
    assert_rows(read(&file, false).unwrap(), &[[0.0, 1.0, 2.0, NAN], calls]);
}

#[test]
fn one_copy_counts_double() {
    let records = [
        "chrX 10 . A G . . . GT 1 0/1 . 0/0",
        "23 20 . A G . . . GT:DS 0:0.2 1/1:1.5 .:. 1:0.75",
        "Y 30 . A G . . . DS 0.25 . 1 0",
        "MT 40 . A G . . . GT 0 1 1 .",
    ];
    let vcf = read(text(&records), true).unwrap();
    assert_rows(
        vcf,
        &[[2.0, 1.0, NAN, 0.0], [0.4, 1.5, NAN, 1.5], [0.5, NAN, 2.0, 0.0], [0.0, 2.0, 2.0, NAN]],
    );
}

#[test]
fn a_chromosome_shows_the_scale_of_its_haploid_dosages() {
    let uncertain = "X 20 . A G . . . GT:DS 0:0.25 ./.:0.5 .:0.5 ./.:0.5";
    let halved = text(&["X 10 . A G . . . GT:DS 1:1 0/1:1 0:0 1:0.75", uncertain]);
    assert_rows(read(halved, true).unwrap(), &[[2.0, 1.0, 0.0, 1.5], [0.5, 0.5, 1.0, 1.0]]);
    let whole = text(&["X 10 . A G . . . GT:DS 1:2 0/1:1 0:0 1:1.5", uncertain]);
    assert_rows(read(whole, true).unwrap(), &[[2.0, 1.0, 0.0, 1.5], [0.25, 0.5, 0.5, 0.5]]);
    let mixed = text(&["X 10 . A G . . . GT:DS 1:1.5 1:0.9 0:0 0:0"]);
    assert!(complaint(mixed).contains("DS above 1"));
    let made_diploid = text(&["X 10 . A G . . . GT:DS 1/1:0.9 1/1:2 0/0:0 0/1:1"]);
    assert!(complaint(made_diploid).contains("made diploid"));
}

#[test]
fn haplotype_dosages_and_probabilities_give_expected_counts() {
    let records = [
        "1 10 . A G . . . HDS 0.25,0.5 1,1 .,. 0.25",
        "1 20 . A G . . . GT:GP 0/1:0.25,0.5,0.25 1:0.25,0.75 ./.:0,0,0 1/1:.",
        "1 30 . A G,T . . . GP 0,0,0,0,1,0 0,0.5,0,0,0,0.5 0,0.25,0.75 .",
        "1 40 . A G . . . GT:GP 0/1:3.0103,3.0103,200 1/1:200,200,0 ./.:3,3,200 0:0,200",
        "1 50 . A . . . . GT:GP 0/0:1 0/0:0 0/0:0.5,0.5,. ./.:1",
    ];
    let expected = [
        [0.75, 2.0, NAN, 0.5],
        [1.0, 1.5, NAN, 2.0],
        [1.0, 0.5, 0.5, NAN],
        [1.0, 1.0, 1.5, NAN],
        [0.5, 2.0, NAN, 0.0],
        [0.0, 0.0, 0.0, NAN],
    ];
    assert_rows(read(text(&records), true).unwrap(), &expected);
}

#[test]
fn line_endings_and_compression_change_nothing() {
    let plain = text(&["1 10 . A G . . . GT 0/0 0/1 ./. 1/1", "1 20 . A G . . . DS 0 1 . 1.5"]);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(plain.as_bytes()).unwrap();
    let mut bgzf = noodles_bgzf::io::Writer::new(Vec::new());
    bgzf.write_all(plain.as_bytes()).unwrap();
    let bgzf = bgzf.finish().unwrap();
    assert!(complaint(&bgzf[..bgzf.len() - BGZF_END.len()]).contains("truncated"));

    let endings =
        [plain.replace('\n', "\r\n"), plain.replace('\n', "\n\n"), plain.trim_end().into()];
    for bytes in endings.map(String::into_bytes).into_iter().chain([gzip.finish().unwrap(), bgzf]) {
        let vcf = read(bytes, true).unwrap();
        assert_eq!(vcf.header.ids, ["a", "b", "c", "d"]);
        assert_rows(vcf, &[[0.0, 1.0, NAN, 2.0], [0.0, 1.0, NAN, 1.5]]);
    }
}

#[test]
fn a_malformed_record_is_named_with_its_fault() {
    for (record, fault) in [
        ("1 20 . A G", "5 columns"),
        ("1 2e1 . A G . . . GT 0/0 0/0 0/0 0/0", "POS is '2e1'"),
        ("1 20 . A G . . . GT 0/0 0/0 0/0", "3 samples where the header has 4"),
        ("1 20 . A G . . . GT 0/0 0/0 0/0 0/0 0/0", "5 samples where the header has 4"),
        ("1 20 . A G . . . GT 0/0 0/x 0/0 0/0", "GT is '0/x'"),
        ("1 20 . A G . . . GT 0/0 0/0 0/0 0/2", "a genotype names allele 2, but ALT lists 1"),
        ("1 20 . A G . . . GT 0/0 0/1/1 0/0 0/0", "a genotype has more than two alleles"),
        ("1 20 . A G . . . DS 0 one 0 0", "DS is 'one'"),
        ("1 20 . A G . . . DS 0 2.5 0 0", "DS is 2.5, outside 0 to 2"),
        ("1 20 . A G . . . DS 0 1,1 0 0", "DS has 2 values, but ALT lists 1"),
        ("1 20 . A G . . . HDS 0,0 2,0 0,0 0,0", "HDS is [2.0, 0.0]"),
        ("1 20 . A G . . . GP 1,0,0 1,0,0,0 . .", "GP has 4 values for 2 alleles"),
        ("1 20 . A G . . . GP 1,0,0 0,-2,-9 . .", "GP is [0.0, -2.0, -9.0]"),
        ("1 20 . A G . . . DP 9 9 9 9", "FORMAT has neither GT nor DS"),
    ] {
        let message = complaint(text(&["1 10 . A G . . . GT 0/0 0/0 0/0 0/0", record]));
        assert!(message.contains(&format!("record 2: {fault}")), "{message}");
    }
}

#[test]
fn a_file_needs_a_header_with_samples() {
    assert!(complaint("").contains("not a VCF"));
    assert!(complaint("##fileformat=VCFv4.3\n1\t10\n").contains("no #CHROM line"));
    assert!(complaint("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n").contains("0 samples"));
}
