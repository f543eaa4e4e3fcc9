"""`validate` hides half of the labelled, and compares the scans fairly."""

import json

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from designs import LINEAR, model
from oracles import read


def run(cohort, **options):
    options = {"imputer": LINEAR, "mixed": False, "threads": 1, "validate": True} | options
    return vt.run(cohort.genotypes, cohort.phenotypes, "Y", covar=cohort.covariates, **options)


def rows_of(study):
    return study.validation.rows_by_key("SCAN", named=True, unique=True)


def test_valid_scans_have_a_slope_of_one_even_at_loci_that_luck_picked():
    # Every locus is far too weak for the threshold, so that half of each effect found is luck.
    design = model(samples=10_000, variants=4000, target_variants=600, biomarker_variants=20)
    study = run(vt.simulate(design), clumping=vt.Clumping(p1=1e-2))
    rows = rows_of(study)
    for scan in ("corrected", "observed"):
        assert abs(rows[scan]["SLOPE"] - 1) < 3 * rows[scan]["SLOPE_SE"] < 0.2
    assert rows["filled"]["SLOPE"] < 1 - 3 * rows["filled"]["SLOPE_SE"]
    assert rows["observed"]["SIGNAL"] == pytest.approx(0.5, abs=3 * rows["observed"]["SLOPE_SE"])
    assert rows["corrected"]["SIGNAL"] > rows["observed"]["SIGNAL"]


@pytest.mark.parametrize("target", [{}, {"prevalence": 0.3}])
def test_the_filled_scan_is_seen_to_find_loci_that_are_not_the_targets(target):
    design = model(target=target, samples=20_000, target_variants=15, biomarker_variants=30)
    study = run(vt.simulate(design))
    rows = rows_of(study)
    assert rows["corrected"]["FULL_LOCI"] == (study.observed["P"] < 5e-8).sum()
    assert rows["corrected"]["RECOVERED"] >= rows["observed"]["RECOVERED"] > 0
    assert rows["filled"]["UNSUPPORTED"] >= 5
    assert rows["corrected"]["UNSUPPORTED"] == rows["observed"]["UNSUPPORTED"] == 0
    assert 0.2 < rows["filled"]["SLOPE"] < rows["corrected"]["SLOPE"]


def test_hidden_targets_reach_no_training_and_the_study_is_unchanged(tmp_path):
    cohort = vt.simulate(model(samples=2000, variants=100, biomarker_variants=10))
    seen = []

    class Watched:
        def fit(self, table):
            seen.append({row[1] for row in table if not np.isnan(row[0])})

        def transform(self, table):
            return table[:, 1:2]

    study = run(cohort, imputer=Watched(), out=tmp_path)
    everyone = set.union(*seen[:5])
    half = set.union(*seen[-5:])
    assert half < everyone and len(half) == (len(everyone) + 1) // 2
    assert study.validation["LABELLED"].to_list() == [len(half)] * 3

    assert read(tmp_path / "Y.validation.tsv")["LOCI"].equals(study.validation["LOCI"])
    recorded = json.loads((tmp_path / "run.json").read_text())["results"]["targets"]["Y"]
    assert pl.DataFrame(recorded["validation"])["LOCI"].equals(study.validation["LOCI"])
    assert 'id="validation"' in (tmp_path / "report.html").read_text()

    assert run(cohort, imputer=Watched()).validation.equals(study.validation)
    plain = run(cohort, imputer=Watched(), validate=False)
    assert plain.validation is None and plain.corrected.equals(study.corrected)


def test_too_few_to_halve_is_refused_before_any_training():
    cohort = vt.simulate(model(samples=800, variants=100, biomarker_variants=10))
    with pytest.raises(vt.InputError, match="needs 200 genotyped samples with 'Y'"):
        run(cohort, imputer=object())


def test_a_validation_that_fails_leaves_the_study():
    cohort = vt.simulate(model(samples=2000, variants=100, biomarker_variants=10))
    labelled = cohort.phenotypes["Y"].count()

    class Fussy:
        def fit(self, table):
            if (~np.isnan(table[:, 0])).sum() < labelled / 2:
                raise vt.InputError("too few")

        def transform(self, table):
            return table[:, 1:2]

    with pytest.warns(vt.InputWarning, match="The validation of Y is left out: too few"):
        study = run(cohort, imputer=Fussy())
    assert study.validation is None
    assert study.corrected.equals(run(cohort, imputer=Fussy(), validate=False).corrected)
