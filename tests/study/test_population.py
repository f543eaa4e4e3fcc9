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
    _, table, causal, biomarker_variants = partly_labelled(rng, calls, family, ancestry)
    genotypes = as_genotypes(calls)
    study = vt.run(genotypes, table, "V1", filters=vt.Filters(hwe=0), imputer=LINEAR)
    assert study.mixed
    assert "mixed model" in study.summary[0]
    assert not study.inflated
    assert_calibrated(np.delete(chi2_of(study.corrected), causal))
    assert_calibrated(chi2_of(study.corrected)[biomarker_variants])
    assert len(study.loci.filter(VERDICT="confirmed")) > 5

    refused = vt.run(genotypes, table, "V1", mixed=False, imputer=LINEAR)
    assert refused.summary[0].startswith("This result is inflated")
    assert set(refused.loci["VERDICT"]) == {"unresolved"}
