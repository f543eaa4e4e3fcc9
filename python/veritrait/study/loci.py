"""A study's loci, with the evidence on each."""

import numpy as np
import polars as pl

from veritrait.correction.analyses import Scans
from veritrait.correction.checks import GROUPS_DIFFER, differing
from veritrait.correction.verdicts import judge
from veritrait.statistics.regression import cosine, residualise
from veritrait.study.fit import Fitted
from veritrait.study.linkage import plain_traits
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


def error_correlations(fitted: Fitted, tables: dict[str, pl.DataFrame]) -> dict[str, float]:
    """Of each scan with the corrected one."""
    design = fitted.population.scanned.basis
    correlations = {}
    for name, values in plain_traits(fitted.analyses).items():
        known = ~np.isnan(values)
        errors = known * residualise(np.nan_to_num(values), design, 1.0 * known)
        correlations[name] = cosine(fitted.analyses.estimator.influence, errors)
    if fitted.population.scanned.mixed and (implied := fitted.analyses.estimator.implied):
        # The model reweights the people. The scans share only what is borrowed, as the SEs show.
        ratios = (tables["proxy"]["SE"] / tables["corrected"]["SE"]).to_numpy()
        correlations["proxy"] = implied * float(np.nanmedian(ratios))
    return correlations


def judged_loci(
    fitted: Fitted, scans: Scans, tables: dict[str, pl.DataFrame], signals: Signals, fdr: float
) -> pl.DataFrame:
    """A row for each independent signal, from whichever scan found it."""
    from scipy.special import ndtri

    estimator = fitted.analyses.estimator
    spans = pl.concat(x.with_columns(LEAD_SCAN=pl.lit(name)) for name, x in signals.leads.items())
    found = signals.loci.join(spans, ["LEAD_SCAN", "ROW"], maintain_order="left")
    evidence = [
        tables[name][found["ROW"]].select(
            pl.col("BETA", "SE", "LOG10P").name.prefix(f"{name.upper()}_")
        )
        for name in ("proxy", "observed", "filled")
    ]
    checks = scans.rows(found["ROW"])
    differs = differing(
        checks, fitted.analyses.balance.leverage, -ndtri(LEVEL / 2 / max(len(found), 1))
    )
    doubt = (
        pl.when(pl.lit(fitted.population.uncorrected))
        .then(pl.lit("relatives or ancestry are not corrected for"))
        .when(pl.Series(differs) | (pl.col("STATUS") == GROUPS_DIFFER))
        .then(pl.lit("the labelled differ from the rest at this variant"))
        .when(pl.col("BETA").is_null())
        .then(pl.lit("the variant cannot be fitted in the labelled"))
    )
    noise = error_correlations(fitted, tables)
    loci = pl.concat([tables["corrected"][found["ROW"]], found, *evidence], how="horizontal")
    loci = loci.with_columns(
        DOUBT=doubt,
        CORRELATION=pl.col("FOUND_BY").replace_strict(noise, return_dtype=pl.Float64),
        FOUND_AT=tables["corrected"]["SNP"][found["FOUND_ROW"]],
        IMPLIED_BETA=pl.col("PROXY_BETA") * estimator.implied,
        CONTRAST_Z=checks.contrast_z,
        IMBALANCE_Z=checks.imbalance_z,
    )
    set_aside = fitted.method.inputs == "none"
    driven = bool(fitted.method.labelling.drivers) or not fitted.check.passed
    return judge(loci, fdr, set_aside=set_aside, driven=driven).select(COLUMNS)
