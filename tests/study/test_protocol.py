"""`run`'s default filters, on cohorts that they do and do not suit."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from crosses import f2, gametes, inbred_lines, on_chromosomes, variants_of, with_gaps
from designs import LINEAR
from veritrait.report.page import render

PEOPLE = 400
CHROMOSOMES = 4


def study_of(rng, genotypes, imputer=LINEAR, **options):
    target = rng.normal(size=PEOPLE)
    table = np.column_stack([target, target + rng.normal(size=PEOPLE)])
    table[::2, 0] = np.nan
    return vt.run(genotypes, table, "V1", imputer=imputer, **options)


def outbred(rng, variants=200):
    return rng.binomial(2, rng.uniform(0.2, 0.8, variants), (PEOPLE, variants)).astype(np.int8)


def test_inbred_lines_with_missing_calls_keep_their_variants_unless_the_user_filters():
    rng = np.random.default_rng(0)
    calls = with_gaps(rng, inbred_lines(rng, PEOPLE, CHROMOSOMES, 40, families=8), 0.3)
    genotypes = on_chromosomes(calls, CHROMOSOMES)
    study = study_of(rng, genotypes)
    assert len(study.corrected) == (calls == 2).any(axis=0).sum()
    assert study.mixed
    assert any("so there is no default --hwe." in note for note in study.record["notes"])
    assert "No Hardy-Weinberg filter was applied, as" in render(study)
    with pytest.raises(vt.InputError, match=r"nothing is left to scan, .* failing --hwe"):
        study_of(rng, genotypes, filters=vt.Filters(hwe=1e-6))


def test_a_few_faulty_variants_in_an_outbred_cohort_are_still_dropped():
    rng = np.random.default_rng(1)
    calls = outbred(rng)
    calls[:, :10] = np.where(calls[:, :10] == 1, 0, calls[:, :10])
    study = study_of(rng, on_chromosomes(calls, CHROMOSOMES))
    assert study.record["dropped"]["variants failing --hwe"] == 10
    assert "No Hardy-Weinberg filter" not in render(study)


def test_the_x_of_an_f2_is_spared_and_its_autosomes_are_not():
    rng = np.random.default_rng(2)
    autosomes = f2(rng, PEOPLE, CHROMOSOMES, 30)
    autosomes[:, 0] = 2 * (autosomes[:, 0] > 0)
    male = np.arange(PEOPLE) < PEOPLE // 2
    # A daughter has her father's one X, so no female is homozygous for the other allele.
    on_x = gametes(rng, PEOPLE, 1, 20) * (1 + male[:, None]) + ~male[:, None]
    x = pl.DataFrame({"CHR": ["X"] * 20, "BP": np.arange(20) * 10**6 + 10**7})
    variants = variants_of(autosomes, CHROMOSOMES).cast(x.schema).vstack(x)
    samples = pl.DataFrame({"IID": np.arange(PEOPLE).astype(str), "SEX": 2 - male})
    genotypes = vt.from_array(np.hstack([autosomes, on_x]), samples=samples, variants=variants)
    study = study_of(rng, genotypes)
    assert len(study.corrected.filter(CHR="X")) == 20
    assert study.record["dropped"]["variants failing --hwe"] == 1
    assert "No Hardy-Weinberg filter was applied on X" in render(study)


def test_a_backcross_of_dosages_is_not_lost_to_the_info_filter():
    rng = np.random.default_rng(3)
    dosages = 0.01 + 0.98 * gametes(rng, PEOPLE, CHROMOSOMES, 30)
    study = study_of(rng, on_chromosomes(dosages, CHROMOSOMES))
    assert len(study.corrected) == dosages.shape[1]


def test_nothing_left_to_scan_is_an_error_before_any_training():
    rng = np.random.default_rng(4)
    rare = (rng.random((PEOPLE, 40)) < 0.002).astype(np.int8)

    class Untouched:
        def fit(self, *_):
            pytest.fail("the imputer was trained")

        transform = fit

    with pytest.raises(
        vt.InputError, match="nothing is left to scan, with 40 variants failing --maf"
    ):
        study_of(rng, on_chromosomes(rare, CHROMOSOMES), imputer=Untouched())
