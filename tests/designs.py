"""Cohorts with a partly measured target, and what must hold in a study of one."""

import veritrait as vt
from oracles import assert_calibrated, chi2_of
from sklearn.linear_model import LinearRegression
from veritrait.experiments.regressors import FirstColumnRegression

SAMPLES = 30_000
SELECTED = {"depends_on": {"B1": 1.0}}
GAPS = [{"traits": ["B"], "share": 0.3, "together": False}]
LINEAR = FirstColumnRegression(LinearRegression())


def simulate(y=(), b=(), labelling=(), gaps=(), maf=(0.1, 0.5), samples=SAMPLES, own=300):
    traits = {
        "age": {"role": "covariate"},
        "Y": {"variants": ["causal"], "heritability": 0.3, "parents": {"age": 0.2}} | dict(y),
        "B": {"copies": 2, "parents": {"Y": 0.55}, "variants": ["own"], "heritability": 0.5}
        | dict(b),
    }
    model = {"samples": samples, "genotypes": {"variants": 3000, "maf": maf}, "traits": traits}
    model["variant_sets"] = {"causal": 40, "own": own}
    model["missing"] = [{"traits": ["Y"], "share": 0.8} | dict(labelling), *gaps]
    return vt.simulate(model)


def run(cohort, table=None, **options):
    table = cohort.phenotypes if table is None else table
    options = {"covar": cohort.covariates, "filters": vt.Filters(maf=0)} | options
    return vt.run(cohort.genotypes, table, "Y", **options)


def groups(cohort):
    """The target's variants, and the biomarkers' own."""
    causal, own = (
        cohort.genotypes.variants["SNP"]
        .is_in(cohort.truth.effects.filter(TRAIT=x)["SNP"].implode())
        .to_numpy()
        for x in ("Y", "B1")
    )
    return causal, own & ~causal


def assert_valid(study, cohort):
    (causal, own), chi2 = groups(cohort), chi2_of(study.corrected)
    assert_calibrated(chi2[own])
    assert_calibrated(chi2[~causal])
