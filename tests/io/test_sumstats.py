"""Summary statistics as other programs write them."""

import numpy as np
import pytest
import veritrait as vt
from scipy.stats import norm

FIRST_ROWS = {
    "sumstats/case02.txt.gz": ("rs35978825", 78730865, "T", None, 4558, np.log(1.03), 0.6118),
    "sumstats/case03.txt.gz": ("rs2780747", 71002191, "A", "G", None, 0.0201, 0.6119),
    "sumstats/genotype_100markers_marker_plink.txt": (
        "rs4",
        4,
        "C",
        "A",
        1000,
        -0.0665671,
        0.933054,
    ),
    "sumstats/mice_chr7.ALBINO.glm.logistic.hybrid": (
        "mCV24206490",
        1,
        "G",
        "A",
        1814,
        np.log(1.43644),
        0.0141271,
    ),
    "sumstats/mice_chr7.HDL.glm.linear": ("mCV24206490", 1, "G", "A", 1594, 0.0970064, 9.73601e-07),
    "sumstats/mice_chr7_p19.assoc.linear": ("mCV24206490", 1, "G", None, 1594, 0.09701, 9.736e-07),
    "sumstats/regenie_step2_example_Y1.regenie.gz": (
        "1",
        1,
        "1",
        "2",
        500,
        -0.151135,
        10**-1.31524,
    ),
    "1kg_chr22/ukb_height_chr22.fastGWA.gz": (
        "rs131538",
        16871137,
        "A",
        "G",
        450331,
        -0.0027253,
        0.420036,
    ),
    "ldsc/Head_BMD_y_lab.sumstats.gz": (
        "rs4010554",
        None,
        "A",
        "C",
        40272,
        None,
        2 * norm.sf(0.117),
    ),
}


@pytest.mark.parametrize("name", FIRST_ROWS)
def test_each_dialect_is_read(data, name):
    stats = vt.read_sumstats(data / name)
    assert stats.select("SNP", "BP", "A1", "A2", "N", "BETA", "P").row(0) == pytest.approx(
        FIRST_ROWS[name]
    )
    # Whatever was taken for z must tell the same story as P.
    known = stats.drop_nulls(["Z", "P"])
    assert np.median(np.abs(2 * norm.sf(known["Z"].abs()) - known["P"].to_numpy())) < 2e-3


def read(tmp_path, text, **options):
    (tmp_path / "s.txt").write_text(text)
    return vt.read_sumstats(tmp_path / "s.txt", **options)


def test_bolt_uses_its_best_p_and_its_base_position(tmp_path):
    header = "SNP CHR BP GENPOS ALLELE1 ALLELE0 A1FREQ F_MISS BETA SE P_BOLT_LMM_INF P_BOLT_LMM"
    stats = read(tmp_path, f"{header}\nrs1 23 500 0.01 T C 0.2 0 0.1 0.05 4.6E-02 3.0E-02\n")
    assert stats.select("CHR", "BP", "A1", "A2", "EAF", "P").row(0) == (
        "X",
        500,
        "T",
        "C",
        0.2,
        0.03,
    )


def test_covariate_rows_are_skipped(tmp_path):
    stats = read(
        tmp_path,
        "ID TEST P\nrs1 ADD 0.1\nrs1 age 1e-50\nrs1 ADDxage 1e-9\nrs1 ADDITIVE_DIET 1e-9\nrs2 ADD "
        "NA\n",
    )
    assert stats.select("SNP", "P").rows() == [("rs1", 0.1), ("rs2", None)]


def test_a_header_alone_is_named_as_the_cause(tmp_path):
    (path := tmp_path / "empty.tsv").write_text("SNP\tA1\tA2\tBETA\tSE\n")
    with pytest.raises(vt.InputError, match="no variants"):
        vt.harmonise(path, path)


def test_an_explicit_name_beats_a_guess(tmp_path):
    text = "name P LOG10P mine\nrs1 0.1 1 0.001\n"
    stats = read(tmp_path, text, fields={"SNP": "name", "P": "mine"})
    assert stats.select("SNP", "LOG10P").row(0) == pytest.approx(("rs1", 3))
    with pytest.raises(vt.InputError, match="--field SNP=COLUMN"):
        read(tmp_path, text)
    with pytest.raises(vt.InputError, match="--field LOG10P=P"):
        read(tmp_path, "SNP P\nrs1 7.3\n")
    with pytest.raises(vt.InputError, match="line 3, column 'P': 'oops'"):
        read(tmp_path, "SNP P\nrs1 0.3\nrs2 oops\n")


DIALECTS = {
    "regenie": "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA SE CHISQ LOG10P\n"
    "1 500 rs1 C T 0.2 900 ADD -0.1 0.05 4 1.342\n",
    "fastGWA": "CHR SNP POS A1 A2 N AF1 BETA SE P\n1 rs1 500 T C 900 0.2 -0.1 0.05 0.0455\n",
    "SAIGE": "CHR POS SNPID Allele1 Allele2 AC_Allele2 AF_Allele2 N BETA SE Tstat p.value\n"
    "1 500 rs1 C T 360 0.2 900 -0.1 0.05 -40 0.0455\n",
    "odds ratios": "SNP A1 A2 N OR SE P\nrs1 T C 900 0.904837 0.05 0.0455\n",
    "LDSC": "SNP A1 A2 Z N\nrs1 T C -2 900\n",
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_one_result_reads_alike_in_each_dialect(tmp_path, dialect):
    stats = read(tmp_path, DIALECTS[dialect])
    assert stats["SNP", "A1", "A2", "N"].row(0) == ("rs1", "T", "C", 900)
    assert stats["Z", "P"].row(0) == pytest.approx((-2, 0.0455), rel=1e-3)
