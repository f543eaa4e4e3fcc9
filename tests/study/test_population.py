"""Studies of relatives and admixed people."""

import numpy as np
import pytest
import veritrait as vt
from designs import LINEAR
from oracles import assert_calibrated, chi2_of
from pedigrees import as_genotypes, families, partly_labelled


@pytest.mark.parametrize("fst", [0, 0.05], ids=["siblings", "admixed siblings"])
def test_relatives_on_both_sides_of_the_labelling_and_the_folds(fst):
    rng = np.random.default_rng(0)
    calls, family, ancestry = families(rng, 2500, 4, 4000, fst)
    _, table, causal, own = partly_labelled(rng, calls, family, ancestry)
    null = ~np.isin(range(4000), causal)
    study = vt.run(as_genotypes(calls), table, "V1", filters=vt.Filters(hwe=0))
    assert study.mixed and "mixed model" in study.summary[0] and not study.inflated
    assert_calibrated(chi2_of(study.corrected)[null])
    assert_calibrated(chi2_of(study.corrected)[own])
    assert len(study.loci.filter(VERDICT="confirmed")) > 5

    refused = vt.run(as_genotypes(calls), table, "V1", mixed=False, imputer=LINEAR)
    assert refused.summary[0].startswith("This result is inflated")
    assert set(refused.loci["VERDICT"]) == {"unresolved"}
