use std::io::Write;

use super::{BGZF_END, Vcf, open};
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
    read(bytes, true).err().expect("the file should be refused").to_string()
}

#[track_caller]
fn assert_rows(vcf: &Vcf, expected: &[[f64; 4]]) {
    let variants: Vec<u32> = (0..vcf.spool.variants() as u32).collect();
    let rows: Vec<_> =
        vcf.spool.read(&variants).unwrap().rows().map(|row| row.to_floats()).collect();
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
    assert_rows(&vcf, &[complete, complete, gapped, gapped]);
    assert_eq!(vcf.ids, ["a", "b", "c", "d"]);
    assert!(!vcf.spool.has_dosages());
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
        &vcf,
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
    assert_rows(&read(&file, true).unwrap(), &[[0.25, 1.0, 2.0, 0.1], calls]);
    assert_rows(&read(&file, false).unwrap(), &[[0.0, 1.0, 2.0, NAN], calls]);
}

#[test]
fn one_copy_counts_double_and_on_x_marks_the_sample() {
    let records = [
        "chrX 10 . A G . . . GT 1 0/1 . 0/0",
        "23 20 . A G . . . GT:DS 0:0.2 1/1:1.5 .:. 1:0.75",
        "Y 30 . A G . . . DS 0.25 . 1 0",
        "MT 40 . A G . . . GT 0 1 1 .",
    ];
    let vcf = read(text(&records), true).unwrap();
    assert_rows(
        &vcf,
        &[[2.0, 1.0, NAN, 0.0], [0.4, 1.5, NAN, 1.5], [0.5, NAN, 2.0, 0.0], [0.0, 2.0, 2.0, NAN]],
    );
    assert_eq!(vcf.haploid_on_x, [true, false, false, true]);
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
        assert_rows(&vcf, &[[0.0, 1.0, NAN, 2.0], [0.0, 1.0, NAN, 1.5]]);
        assert_eq!(vcf.ids, ["a", "b", "c", "d"]);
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
        ("X 20 . A G . . . GT:DS 1:1.5 0:0 0:0 0:0", "DS is 1.5, outside 0 to 1"),
        ("X 20 . A G . . . DS 0 1 0 0", "DS without GT on chromosome X"),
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
