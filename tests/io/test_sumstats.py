import numpy as np
import polars as pl
import pytest
import veritrait as vt
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import random_calls
from polars.testing import assert_frame_equal
from scipy.stats import norm
from veritrait.dataset.alleles import _by_unique_id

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


@pytest.mark.parametrize(
    ("name", "trait"),
    [
        ("mice_chr7.HDL.glm.linear", "Biochem.HDL"),
        ("mice_chr7_p19.assoc.linear", "Biochem.HDL"),
        ("mice_chr7.ALBINO.glm.logistic.hybrid", "albino"),
    ],
)
def test_stored_plink_results_harmonise_to_our_scan(data, name, trait):
    pheno = pl.read_csv(data / "mice/mice.pheno.tsv", separator="\t", infer_schema=False)
    pheno = pheno.with_columns(albino=pl.col("CoatColour") == "albino")
    covariates = ["GENDER", "Obesity.EndNormalBW"]
    ours = vt.scan(
        data / "mice/mice",
        pheno,
        pheno_name=trait,
        covar_name=covariates,
        filters=vt.Filters(chr="7"),
    )
    theirs = vt.harmonise(data / "sumstats" / name, ours)
    both = ours.join(theirs, ["SNP", "A1", "A2"])
    # These files give no frequency, so their A/T and C/G variants cannot be oriented.
    palindromes = (ours["A1"] + ours["A2"]).is_in(["AT", "TA", "CG", "GC"]).sum()
    assert len(both) == len(theirs) == len(ours) - palindromes
    # PLINK 1.9 prints four digits, and PLINK 2 fits logistic models in float32.
    assert ((both["BETA"] - both["BETA_right"]) / both["SE"]).abs().max() < 1e-2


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
    assert read(tmp_path, text, fields={"SNP": "name", "P": "mine"}).select("SNP", "LOG10P").row(
        0
    ) == pytest.approx(("rs1", 3))
    with pytest.raises(vt.InputError, match="--field SNP=COLUMN"):
        read(tmp_path, text)
    with pytest.raises(vt.InputError, match="--field LOG10P=P"):
        read(tmp_path, "SNP P\nrs1 7.3\n")
    with pytest.raises(vt.InputError, match="line 3, column 'P': 'oops'"):
        read(tmp_path, "SNP P\nrs1 0.3\nrs2 oops\n")


@pytest.mark.parametrize("format", ["tsv", "parquet", "plink2", "gwas-ssf"])
def test_every_output_format_reads_back(tmp_path, monkeypatch, format):
    monkeypatch.setattr("veritrait.association.scanner.FITS_PER_BATCH", 1)
    rng = np.random.default_rng(0)
    calls = random_calls(rng, 3000, 600)
    calls[:, 5] = 0
    traits = np.column_stack([3 * calls[:, 0] + rng.normal(size=3000), rng.random(3000) < 0.3])
    variants = pl.DataFrame({"SNP": [f"rs{at}" for at in range(600)], "A1": "A", "A2": "C"})
    genotypes = vt.from_array(calls, variants=variants)
    expected = vt.scan(genotypes, traits).partition_by("TRAIT")
    assert expected[0]["LOG10P"][0] > 400
    files = vt.scan(genotypes, traits, out=tmp_path / "o", format=format, threads=1)["FILE"]
    assert len(list(tmp_path.iterdir())) == 3
    columns = ["CHR", "BP", "SNP", "A1", "A2", "EAF", "N", "BETA", "SE", "LOG10P"]
    for file, table in zip(files, expected, strict=True):
        stats = vt.read_sumstats(file).drop_nulls("BETA")
        assert_frame_equal(
            stats[columns], table.drop_nulls("BETA")[columns], check_dtypes=False, rel_tol=1e-8
        )


COMPLEMENT = str.maketrans("ACGT", "TGCA")


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["AC", "AG", "TC", "GT", "AT", "CG"]), st.booleans(), st.booleans()
        ),
        min_size=1,
    )
)
def test_harmonising_undoes_any_swap_and_strand_flip(changes):
    reference, altered = [], []
    for at, (alleles, swap, flip) in enumerate(changes):
        row = {
            "SNP": f"rs{at}",
            "A1": alleles[0],
            "A2": alleles[1],
            "EAF": 0.25,
            "BETA": 1.0 + at,
            "SE": 1.0,
        }
        reference.append(row)
        alleles = (alleles.translate(COMPLEMENT) if flip else alleles)[:: -1 if swap else 1].lower()
        altered.append(
            row
            | {"A1": alleles[0], "A2": alleles[1]}
            | ({"EAF": 0.75, "BETA": -1.0 - at} if swap else {})
        )
    aligned = vt.harmonise(pl.DataFrame(altered[::-1]), pl.DataFrame(reference))
    assert aligned.select(list(reference[0])).to_dicts() == reference


def test_unclear_palindromes_and_wrong_alleles_are_dropped_and_counted(notes):
    reference = pl.DataFrame(
        {"SNP": ["a", "b", "c", "d"], "A1": "A", "A2": ["T", "T", "C", "C"], "EAF": 0.2, "Z": 1.0}
    )
    stats = reference.with_columns(
        EAF=pl.Series([0.45, None, 0.2, 0.2]), A2=pl.Series(["T", "T", "G", "C"])
    )
    assert vt.harmonise(stats, reference)["SNP"].to_list() == ["d"]
    assert "2 A/T and C/G" in notes.text and "1 variants whose alleles differ" in notes.text


def test_duplicate_and_absent_ids_match_on_position_and_alleles():
    reference = pl.DataFrame(
        {
            "CHR": "1",
            "BP": [5, 5, 9, 9, 12],
            "SNP": ["rs1", "rs1", ".", ".", "rs7"],
            "A1": ["C", "G", "AT", "A", "G"],
            "A2": ["A", "A", "A", "AT", "A"],
            "Z": [1.0, 2.0, 3.0, 4.0, 5.0],
        }
    )
    stats = reference.with_columns(
        pl.col("SNP").replace("rs7", "1:12:A:G"), CHR=pl.lit("chr1")
    ).reverse()
    assert vt.harmonise(stats, reference)["Z"].to_list() == [1, 2, 3, 4, 5]


IDS = st.lists(st.none() | st.sampled_from([".", *"abcdefghijkl"]), max_size=14)


@settings(max_examples=300)
@given(IDS, IDS.filter(len), st.sampled_from([0, 2, 64]))
def test_ids_that_each_table_has_once_pair_up_however_their_hashes_collide(ours, theirs, bits):
    hashed = pl.Series.hash
    with pytest.MonkeyPatch.context() as patch:
        mask = np.uint64(2**64 - 2 ** (64 - bits))
        patch.setattr(pl.Series, "hash", lambda names: pl.Series(hashed(names).to_numpy() & mask))
        found = _by_unique_id(*(pl.Series(side, dtype=pl.String) for side in (ours, theirs)))
    once = {x for x in theirs if ours.count(x) == theirs.count(x) == 1} - {".", None}
    assert found.tolist() == [ours.index(name) if name in once else -1 for name in theirs]
