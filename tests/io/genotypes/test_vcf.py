"""Unusual and bad VCF records."""

import numpy as np
import pytest
import veritrait as vt

VCF_HEADER = (
    "##fileformat=VCFv4.3\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\tc\n"
)


def write_vcf(path, *records):
    path.write_text(VCF_HEADER + "".join(record.replace(" ", "\t") + "\n" for record in records))
    return vt.GenotypeFiles(vcf=path)


def test_haploid_dosages_half_calls_and_odd_alleles(tmp_path):
    genotypes = write_vcf(
        tmp_path / "v.vcf",
        "chrX 1 . A G . . . GT:DS 1:0.9 0/1:1.25 0/1",
        "23 2 . I D . . . GT 0 ./1 1|1",
        "01 3 . A A . . . GT:DS 0/0:0 1/1:2.001 .",
    ).open()
    np.testing.assert_allclose(
        genotypes.read().T, [[1.8, 1.25, 1], [0, np.nan, 2], [0, 2, np.nan]], atol=1e-7
    )
    assert genotypes.variants["CHR"].to_list() == ["X", "X", "1"]
    assert genotypes.samples["SEX"].to_list() == [1, 2, 2]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 1 . A G . . . GT 0/0 0/1", "record 1: 2 samples where the header has 3"),
        ("1 1 . A G . . . GT 0/0 0/2 0/0", "names allele 2"),
        ("1 1 . A G . . . GT 0/0 0/1/1 0/0", "more than two alleles"),
        ("1 1 . A G . . . DS 0 2.5 1", "DS is 2.5"),
        ("X 1 . A G . . . DS 0 1 1", "who is haploid"),
        ("1 one . A G . . . GT 0/0 0/0 0/0", "POS is 'one'"),
        ("1 1 . A G . . . DP 1 2 3", "neither GT nor DS"),
    ],
)
def test_bad_vcf_records_are_named(tmp_path, record, message):
    with pytest.raises(vt.InputError, match=message):
        write_vcf(tmp_path / "v.vcf", record).open()
