"""Traits scanned in groups that fit the memory."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from polars.testing import assert_frame_equal


def test_a_memory_limit_groups_the_traits_and_changes_no_result(tmp_path, notes):
    traits = {"y": {"copies": 150}, "case": {"prevalence": 0.2, "copies": 3}}
    gaps = [{"traits": ["y7", "y140"], "share": 0.3}]
    cohort = vt.simulate(
        {"samples": 20_000, "genotypes": {"variants": 50}, "traits": traits, "missing": gaps}
    )
    whole = vt.scan(cohort.genotypes, cohort.phenotypes)
    assert "groups" not in notes.text
    cohort.phenotypes.write_csv(tmp_path / "p.csv", null_value=".")
    for table in (cohort.phenotypes, tmp_path / "p.csv"):
        assert_frame_equal(vt.scan(cohort.genotypes, table, memory=400), whole, check_exact=True)
    assert "scanned in" in notes.text
    with pytest.raises(vt.InputError, match=r"--memory is 50 MiB.* need \d+"):
        vt.scan(cohort.genotypes, cohort.phenotypes, memory=50)
    spoilt = cohort.phenotypes.with_columns(y150=pl.lit(np.inf))
    with pytest.raises(vt.InputError, match="y150"):
        vt.scan(cohort.genotypes, spoilt, memory=400, progress=lambda *_: pytest.fail("it began"))
