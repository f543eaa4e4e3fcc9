"""LD score regression against LDSC's answers and simulated truth."""

import gzip

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import read
from polars.testing import assert_frame_equal
from stand_ins.sumstats import ld_scores, munged_scans, raw_scans

H2_NAMES = {
    "H2": "h2_1",
    "H2_SE": "h2_1_se",
    "INTERCEPT": "int_1",
    "INTERCEPT_SE": "int_1_se",
    "N_VARIANTS": "n_snp",
}
RG_NAMES = {
    **{"RG": "rg", "SE": "rg_se", "GCOV": "gcov", "GCOV_SE": "gcov_se", "N_VARIANTS": "n_snp"},
    **{"H2_1": "h2_1", "H2_1_SE": "h2_1_se", "H2_2": "h2_2", "H2_2_SE": "h2_2_se"},
    **{"INTERCEPT_1": "int_1", "INTERCEPT_1_SE": "int_1_se", "INTERCEPT_2": "int_2"},
    **{"GCOV_INTERCEPT": "gcov_int", "GCOV_INTERCEPT_SE": "gcov_int_se"},
}


@pytest.mark.parametrize("row", range(4))
def test_ldscs_answers_are_reproduced_to_four_digits(data, row):
    answer = read(data / "ldsc/answers.tsv").row(row, named=True)
    files = [data / f"ldsc/{name}.sumstats.gz" for name in answer["set"].split(",")]
    function, names = (vt.h2, H2_NAMES) if answer["mode"] == "h2" else (vt.rg, RG_NAMES)
    found = function(files, **ld_scores(data)).row(0, named=True)
    for ours, theirs in names.items():
        assert found[ours] == pytest.approx(answer[theirs], rel=5e-5), ours


def test_raw_statistics_need_no_munging_step(examples, cli, tmp_path):
    scores = ld_scores(examples)
    flags = ["--ref-ld", scores["ref_ld"], "--w-ld", scores["w_ld"]]
    cli("rg", *raw_scans(examples), *flags, "--out", tmp_path / "rg.tsv")
    expected = vt.rg(munged_scans(examples), **scores)["RG"].to_list()
    # The munged files were rounded, and the real ones limited to HapMap 3.
    assert read(tmp_path / "rg.tsv")["RG"].to_list() == pytest.approx(expected, abs=0.02)


def test_swapped_alleles_change_nothing(examples):
    scores = ld_scores(examples)
    first, second = map(vt.read_sumstats, munged_scans(examples)[:2])
    swapped = pl.concat([second[::2], second[1::2].with_columns(A1="A2", A2="A1", Z=-pl.col("Z"))])
    assert_frame_equal(vt.rg([first, swapped], **scores), vt.rg([first, second], **scores))


def test_a_reason_stands_in_for_an_estimate_that_cannot_be_made(examples):
    scores = ld_scores(examples)
    heritable = vt.read_sumstats(munged_scans(examples)[0])
    noise = heritable.drop("P", "LOG10P").with_columns(
        Z=np.random.default_rng(0).normal(size=len(heritable))
    )
    table = vt.rg([heritable, noise, heritable[:500]], **scores)
    assert table["RG"].is_null().all()
    assert "trait 2 is too near zero" in table["REASON"][0]
    assert "fewer than 2,000" in table["REASON"][1]
    assert vt.h2(heritable[:500], **scores)["H2"][0] is None
    with pytest.raises(vt.InputError, match="no LD scores at"):
        vt.h2(heritable, ref_ld="absent")


def test_simulated_heritability_and_genetic_correlation_are_recovered(cli, tmp_path):
    traits = {
        name: {"variants": ["all"], "heritability": h2} for name, h2 in [("A", 0.5), ("B", 0.25)]
    }
    model = {
        "samples": 40_000,
        "genotypes": {"variants": 40_000, "maf": [0.06, 0.5], "ld": True, "spacing": 15_000},
        "variant_sets": {"all": 40_000},
        "traits": traits | {"ill": traits["A"] | {"prevalence": 0.2}},
        "effect_correlation": [["A", "B", 0.6]],
    }
    cohort = vt.simulate(model)
    vt.simulate(model, samples=3000, out=tmp_path / "c")
    cli("ldscore", "--bfile", tmp_path / "c", "--ld-wind-kb", 1500, "--out", tmp_path / "ld/{chr}")
    assert gzip.decompress((tmp_path / "ld/22.l2.ldscore.gz").read_bytes()).startswith(
        b"CHR\tSNP\tBP\tL2\n"
    )
    first, second, ill = vt.scan(cohort.genotypes, cohort.phenotypes).partition_by("TRAIT")
    row = vt.rg([first, second], ref_ld=tmp_path / "ld").row(0, named=True)
    truth = cohort.truth.correlations.row(0, named=True)
    for name, true, se in [
        ("RG", truth["GENETIC"], "SE"),
        ("H2_1", 0.5, "H2_1_SE"),
        ("H2_2", 0.25, "H2_2_SE"),
    ]:
        assert abs(row[name] - true) < 3 * row[se] < 0.6 * true
    liability = vt.h2(ill, ref_ld=tmp_path / "ld", samp_prev=0.2, pop_prev=0.2).row(0, named=True)
    assert abs(liability["H2_LIABILITY"] - 0.5) < 3 * liability["H2_LIABILITY_SE"] < 0.3


def test_a_signal_strong_enough_to_fit_a_negative_intercept_still_gives_its_correlation():
    rng = np.random.default_rng(0)
    count = 20_000
    ld = 1 + rng.gamma(1, 10, count)
    table = pl.DataFrame(
        {
            "CHR": "1",
            "BP": range(count),
            "SNP": [f"v{at}" for at in range(count)],
            "MAF": 0.3,
            "L2": ld,
        }
    )
    # Effects that grow faster than the LD score pull the fitted line below zero.
    shared = rng.normal(size=count) * ld**0.65
    z = [
        0.7 * shared + 0.7 * rng.normal(size=count) * ld**0.65 + rng.normal(size=count)
        for _ in range(2)
    ]
    row = vt.rg(
        [table.select("SNP", A1=pl.lit("A"), A2=pl.lit("G"), N=50_000, Z=values) for values in z],
        ref_ld=table,
    ).row(0, named=True)
    assert row["INTERCEPT_1"] < 0.25
    assert abs(row["RG"] - 0.5) < 3 * row["SE"] < 0.1
