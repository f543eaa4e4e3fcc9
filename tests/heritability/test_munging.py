"""The filters and sample sizes of LD score regression, whatever the columns are called."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from studies import plain, study

STUDY = plain(study(3000))
SCORES = STUDY.select("CHR", "BP", "SNP", MAF=0.3, L2=np.random.default_rng(0).gamma(2, 10, 3000))


@pytest.mark.parametrize("name", ["MAF", "FCON", "af_controls", "AAF"])
def test_rare_variants_are_left_out_under_any_heading(name):
    frequency = pl.Series(name, np.where(np.arange(3000) < 500, 0.005, 0.3))
    table = STUDY.drop("EAF").with_columns(frequency)
    assert vt.h2(table, ref_ld=SCORES, threads=1)["N_VARIANTS"][0] == 2500


def test_an_effective_n_goes_only_with_an_even_share_of_cases():
    table = STUDY.rename({"N": "NEFF"})
    even = {"ref_ld": SCORES, "samp_prev": 0.5, "pop_prev": 0.01}
    assert vt.h2(table, **even).equals(vt.h2(STUDY, **even))
    with pytest.raises(vt.InputError, match=r"--samp-prev 0\.5"):
        vt.h2(table, **even | {"samp_prev": 0.3})


def test_positions_on_another_build_are_refused():
    moved = STUDY.drop("SNP").with_columns(pl.col("BP") + (pl.int_range(3000) >= 30))
    with pytest.raises(vt.InputError, match="only 30 of 3,000"):
        vt.h2(moved, ref_ld=SCORES)
