"""A study's loci, with the evidence on each."""

import numpy as np
import polars as pl

from veritrait.aliases import Floats
from veritrait.causality.direction import standard_residual
from veritrait.correction.checks import GROUPS_DIFFER, differing
from veritrait.correction.verdicts import judge
from veritrait.loci.conditioning import Regression
from veritrait.statistics.regression import cosine
from veritrait.study.fitted import Fitted
from veritrait.study.linkage import WHOLE_GENOME
from veritrait.study.signals import Signals

COLUMNS = [
    *["CHR", "BP", "SNP", "VERDICT", "REASON", "FOUND_BY", "A1", "A2", "EAF"],
    *["BETA", "SE", "P", "LOG10P", "SELECTIVE_P", "IMPLIED_BETA", "SHORTFALL_P"],
    *(f"{scan}_{name}" for scan in ("PROXY", "OBSERVED") for name in ("BETA", "SE", "LOG10P")),
    *["CONTRAST_Z", "IMBALANCE_Z", "STATUS", "TOTAL", "START", "END"],
    *["CLUMPS", "SCANS", "FOUND_AT", "CONDITIONAL_Z", "FILLED_BETA", "FILLED_SE", "FILLED_LOG10P"],
]
LEVEL = 0.01
"""For the checks at the leads, shared among them."""


def error_correlations(
    fitted: Fitted, regression: Regression, design: Floats, tables: dict[str, pl.DataFrame]
) -> dict[str, float]:
    """Of each scan with the corrected one. `tables` hold a sample of their SEs."""
    traits = regression.traits_on(WHOLE_GENOME)
    errors = {name: standard_residual(values, design) for name, values in traits.items()}
    correlations = {name: cosine(errors["corrected"], x) for name, x in errors.items()}
    if fitted.related and (implied := fitted.plan.analyses.estimator.implied):
        # The model reweights the people. The scans share only what is borrowed, as the SEs show.
        ratios = (tables["proxy"]["SE"] / tables["corrected"]["SE"]).to_numpy()
        correlations["proxy"] = implied * float(np.nanmedian(ratios))
    return correlations


def judged_loci(
    fitted: Fitted, signals: Signals, noise: dict[str, float], fdr: float
) -> pl.DataFrame:
    """A row for each independent signal, from whichever scan found it."""
    from scipy.special import ndtri

    analyses = fitted.plan.analyses
    spans = pl.concat(x.with_columns(LEAD_SCAN=pl.lit(name)) for name, x in signals.leads.items())
    found = signals.loci.join(spans, ["LEAD_SCAN", "ROW"], maintain_order="left")
    scans = signals.rows.at(found["ROW"])
    evidence = [
        scans.table(name).select(pl.col("BETA", "SE", "LOG10P").name.prefix(f"{name.upper()}_"))
        for name in ("proxy", "observed", "filled")
    ]
    differs = differing(scans, analyses.balance.leverage, -ndtri(LEVEL / 2 / max(len(found), 1)))
    doubt = (
        pl.when(pl.lit(fitted.inflated))
        .then(pl.lit("relatives or ancestry are not corrected for"))
        .when(pl.Series(differs) | (pl.col("STATUS") == GROUPS_DIFFER))
        .then(pl.lit("the labelled differ from the rest at this variant"))
        .when(pl.col("BETA").is_null())
        .then(pl.lit("the variant cannot be fitted in the labelled"))
    )
    loci = pl.concat([scans.table("corrected"), found, *evidence], how="horizontal")
    loci = loci.with_columns(
        DOUBT=doubt,
        CORRELATION=pl.col("FOUND_BY").replace_strict(noise, return_dtype=pl.Float64),
        FOUND_AT=signals.rows.at(found["FOUND_ROW"]).frame["SNP"],
        IMPLIED_BETA=pl.col("PROXY_BETA") * analyses.estimator.implied,
        CONTRAST_Z=scans.contrast_z,
        IMBALANCE_Z=scans.imbalance_z,
    )
    set_aside = fitted.approach["set_aside"]
    return judge(loci, fdr, set_aside=set_aside, driven=fitted.is_driven).select(COLUMNS)
