"""Scans that follow the model of LD score regression, with their LD scores."""

import numpy as np
import polars as pl
from scipy.stats import norm

VARIANTS = 15_000
SIZES = {"y_lab": 40_000, "yhat_lab": 40_000, "yhat_unlab": 200_000}
"""The target and its proxy in the labelled, and the proxy in the rest."""
HERITABILITY = 0.02
GENETIC_CORRELATION = 0.7
PHENOTYPIC_CORRELATION = 0.6


def ld_scores(folder):
    return {"ref_ld": folder / "ldsc/LDscore.", "w_ld": folder / "ldsc/weights.hm3_noMHC.22"}


def raw_scans(folder):
    return [folder / f"proxy_chr22/Head_BMD_{name}.txt.gz" for name in SIZES]


def munged_scans(folder):
    return [folder / f"ldsc/Head_BMD_{name}.sumstats.gz" for name in SIZES]


def _write(table, path):
    table.write_csv(path, separator="\t", compression="gzip")


def write_bone_density(folder, rng):
    number = pl.int_range(VARIANTS)
    variants = pl.select(CHR=22, SNP=pl.format("rs{}", number), BP=1000 * (number + 1))
    scores = 1 + rng.gamma(2, 15, VARIANTS)
    for name in ("LDscore.22", "weights.hm3_noMHC.22"):
        _write(variants.with_columns(L2=scores), folder / f"ldsc/{name}.l2.ldscore.gz")
    (folder / "ldsc/LDscore.22.l2.M_5_50").write_text(f"{VARIANTS}\n")

    def correlated(r):
        return rng.multivariate_normal([0, 0], [[1, r], [r, 1]], VARIANTS).T

    target, proxy = correlated(GENETIC_CORRELATION) * np.sqrt(HERITABILITY * scores / VARIANTS)
    effects = [target, proxy, proxy]
    errors = [*correlated(PHENOTYPIC_CORRELATION), rng.normal(size=VARIANTS)]
    variants = variants.with_columns(A1=pl.lit("A"), A2=pl.lit("G"))
    for (name, size), effect, error in zip(SIZES.items(), effects, errors, strict=True):
        z = np.sqrt(size) * effect + error
        munged = variants.select("SNP", "A1", "A2", Z=z.round(3), N=size)
        _write(munged, folder / f"ldsc/Head_BMD_{name}.sumstats.gz")
        se = (2 * 0.3 * 0.7 * size) ** -0.5
        raw = variants.with_columns(EAF=0.3, N=size, BETA=z * se, SE=se, P=2 * norm.sf(abs(z)))
        _write(raw, folder / f"proxy_chr22/Head_BMD_{name}.txt.gz")
