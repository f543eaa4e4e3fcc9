"""Gene tests within a study."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from designs import LINEAR
from exomes import sets_of
from interruptions import interrupted
from oracles import assert_calibrated, chi2_of
from polars.testing import assert_frame_equal
from scans import counts
from scipy.special import expit
from scipy.stats import binom
from veritrait.runtime import checkpoints
from veritrait.study import gene_scan
from veritrait.workflows.demo import gene_truths

MODEL = {
    "samples": 20_000,
    "genotypes": {"variants": 300, "maf": [0.1, 0.5]},
    "genes": {"count": 900, "variants": 8, "least_copies": 20},
    "gene_sets": {"target": 30, "strong": 30, "weak": 770},
    "traits": {
        "age": {"role": "covariate"},
        "Y": {"variants": ["target"], "heritability": 0.12, "parents": {"age": 0.2}},
        "B": {"variants": ["strong"], "heritability": 0.25, "parents": {"Y": 0.7}},
        "C": {"variants": ["weak"], "heritability": 0.4, "parents": {"Y": 0.7}},
    },
    "missing": [{"traits": ["Y"], "share": 0.75}],
}


@pytest.fixture(scope="module")
def cohort():
    return vt.simulate(MODEL)


@pytest.fixture(scope="module")
def study(cohort):
    sets = replace(cohort.sets, aaf_bins=[0.01])
    options = {"covar": cohort.covariates, "imputer": LINEAR, "mixed": False}
    return vt.run(cohort.genotypes, cohort.phenotypes, "Y", sets=sets, **options)


def test_the_proxy_finds_more_true_genes_and_its_own_are_not_confirmed(cohort, study):
    true = gene_truths(study, cohort)
    assert (~true["proxy"]).sum() >= 10
    assert true["confirmed"].sum() > true["observed"].sum()
    assert (~true["confirmed"]).sum() <= binom.isf(0.01, len(true["confirmed"]), 0.05)
    assert len(true["proxy-specific"]) >= 5
    assert true["proxy-specific"].sum() <= 1
    assert study.gene_verdicts["VERDICT"].null_count() == 0


def test_corrected_tests_are_null_at_the_biomarkers_genes(cohort, study):
    causal = cohort.truth.causal_genes.filter(TRAIT="Y")
    null = study.gene_tests.join(causal, "GENE", "anti").filter(MASK="M2").drop_nulls("P")
    assert chi2_of(null.filter(SCAN="proxy", TEST="burden")).mean() > 2
    corrected = null.filter(SCAN="corrected")
    assert_calibrated(chi2_of(corrected.filter(TEST="burden")))
    for (test,), rows in corrected.group_by("TEST"):
        bounds = binom.ppf([1e-3, 1 - 1e-3], len(rows), 0.05)
        assert bounds[0] <= (rows["P"] < 0.05).sum() <= bounds[1], test


def test_the_observed_tests_are_those_of_genes(cohort, study):
    """But for the frequencies, which `genes` takes from the people who have some trait."""
    people = study.individual.select("IID", "TARGET", "PROXY")
    sets = replace(cohort.sets, aaf_bins=[0.01], set_list=cohort.sets.set_list[:20])
    expected = vt.genes(cohort.genotypes, people, sets, covar=cohort.covariates).filter(
        TRAIT="TARGET"
    )
    observed = study.gene_tests.filter(SCAN="observed")[: len(expected)]
    assert_frame_equal(observed.drop("SCAN"), expected.drop("TRAIT"))


def test_a_gene_that_changes_who_is_labelled_is_not_confirmed():
    """Only the first of each gene's two variants acts, so the labelled carry another mix."""
    rng = np.random.default_rng(0)
    people = 30_000
    calls = rng.binomial(2, [0.04] * 4 + [0.3] * 50, (people, 54)).astype(np.int8)
    y = rng.normal(size=people) + 0.6 * calls[:, 2]
    biomarker = y + 0.6 * rng.normal(size=people) + 1.2 * calls[:, 0]
    labelled = rng.random(people) < expit(-1 - biomarker)
    table = pl.DataFrame({"Y": np.where(labelled, y, np.nan), "B": biomarker}, nan_to_null=True)
    genotypes = vt.from_array(calls)
    table = table.with_columns(genotypes.samples["IID"])
    sets = sets_of(2, 2, aaf_bins=[0.1])
    study = vt.run(genotypes, table, "Y", imputer=LINEAR, mixed=False, sets=sets)
    assert study.approach.drivers == ("B",)
    burdens = study.gene_tests.filter(SCAN="corrected", TEST="burden", MASK="M2")
    assert burdens["P"][0] > 0.01
    assert burdens["P"][1] < 1e-10
    assert study.gene_verdicts["VERDICT"].to_list() == ["proxy-specific", "confirmed"]


@pytest.fixture(scope="module")
def small():
    traits = MODEL["traits"] | {"D": {"parents": {"Y": 0.8}, "prevalence": 0.3}}
    changes = {
        "samples": 1500,
        "genotypes": {"variants": 100, "maf": [0.1, 0.5], "chromosomes": 2},
        "genes": {"count": 4, "variants": 8, "least_copies": 4},
        "gene_sets": {"target": 1, "strong": 1, "weak": 1},
        "traits": traits,
        "missing": [{"traits": ["Y", "D"], "share": 0.6}],
    }
    return vt.simulate(MODEL | changes)


@pytest.fixture(scope="module")
def run(small):
    def run(out, sets=small.sets, targets=("Y", "D"), **options):
        options |= {"proxy": ["B", "C"][: len(targets)], "mixed": False, "out": out}
        return vt.run(small.genotypes, small.phenotypes, list(targets), sets=sets, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("veritrait.workflows.run.render", lambda study, _: study.target)
        yield run


@pytest.fixture(scope="module")
def whole(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    studies = run(folder)
    assert studies["D"].gene_verdicts["LOG10P"].count() == 4
    confirmed = [len(x.gene_verdicts.filter(VERDICT="confirmed")) for x in studies.values()]
    assert studies.overview["CONFIRMED_GENES"].to_list() == confirmed
    assert {"Y.gene_tests.tsv", "D.gene_verdicts.tsv"} < {path.name for path in folder.iterdir()}
    return folder


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.tsv")}


def test_stages_and_shards_give_the_same_gene_tables(small, run, whole, tmp_path):
    """One of the shards has no gene."""
    run(tmp_path, stage="fit")
    with ThreadPoolExecutor(1) as pool:
        run(tmp_path, stage="scan", executor=pool, shards=5)
    for other in (replace(small.sets, aaf_bins=[0.05]), vt.GeneSets()):
        with pytest.raises(vt.InputError, match="gene sets are not those"):
            run(tmp_path, other, stage="conclude")
    run(tmp_path, stage="conclude")
    assert tables(tmp_path) == tables(whole)


def test_gene_tests_resume_where_they_were_killed(run, whole, tmp_path, monkeypatch):
    monkeypatch.setattr(gene_scan, "GENES_PER_BATCH", 2)
    monkeypatch.setattr(checkpoints, "LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "PATIENCE", 0)
    pages = interrupted(monkeypatch, gene_scan, "append_page", 4)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path)
    run(tmp_path)
    assert tables(tmp_path) == tables(whole)
    assert counts(tmp_path) == counts(whole)
    # Of 2 batches for 2 targets, only the one that was under way is done twice.
    assert len(pages) == 2 * 2 + 2


def test_absent_variants_are_listed_and_a_study_outlives_having_no_gene(small, run, tmp_path):
    listed = small.sets.set_list.with_columns(pl.col("SNP") + ",lost")
    sets = replace(small.sets, set_list=listed, aaf_bins=[1e-6])
    with pytest.warns(vt.InputWarning, match="lack 4 of the 36"):
        study = run(tmp_path, sets, ["Y"])["Y"]
    assert study.gene_summary.startswith("No gene could be tested")
    assert study.gene_verdicts.is_empty()
    assert (tmp_path / "absent_variants.tsv").read_text().count("\tlost\t") == 4


def test_wrong_set_files_are_refused_before_the_fit(small, run, tmp_path):
    masks = pl.DataFrame({"MASK": ["M1"], "ANNOTATIONS": ["LOF"]})
    with pytest.raises(vt.InputError, match="is in any mask"):
        run(tmp_path, replace(small.sets, mask_def=masks))
    assert not list(tmp_path.rglob("*.safetensors"))
