"""Is the corrected scan null where it should be, how much does it gain, and how often are the
verdicts wrong? Prints the tables of docs/statistics.md.

Usage: python benches/validity.py [--cohorts N] [--only PATTERN] [--first-seed N]
"""

import argparse
import re
import warnings
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import veritrait as vt
from sklearn.linear_model import LinearRegression, LogisticRegression
from veritrait.workflows.demo import are_true

SAMPLES = 60_000
SELECTED = {"depends_on": {"B1": 1.0}}
RARE = {"prevalence": 0.01}


@dataclass(frozen=True)
class Design:
    """Y causes three biomarkers B, which have 300 variants of their own."""

    y: dict = field(default_factory=dict)
    b: dict = field(default_factory=dict)
    labelling: dict = field(default_factory=dict)
    gaps: list = field(default_factory=list)
    genotypes: dict = field(default_factory=dict)
    sets: dict = field(default_factory=dict)
    noise: int = 0
    """Further inputs that predict nothing."""
    b1_in_unlabelled: float = 1.0
    samples: int = SAMPLES
    options: dict = field(default_factory=dict)

    def model(self) -> dict:
        traits = {
            "age": {"role": "covariate"},
            "Y": {"variants": ["causal"], "heritability": 0.3, "parents": {"age": 0.2}} | self.y,
            "B": {"copies": 3, "parents": {"Y": 0.55}, "variants": ["own"], "heritability": 0.4}
            | self.b,
        }
        return {
            "samples": self.samples,
            "genotypes": {"variants": 10_000, "maf": [0.05, 0.5]} | self.genotypes,
            "variant_sets": {"causal": 100, "own": 300} | self.sets,
            "traits": traits | ({"noise": {"copies": self.noise}} if self.noise else {}),
            "missing": [{"traits": ["Y"], "share": 0.8} | self.labelling, *self.gaps],
        }


GAPS = [{"traits": ["B"], "share": 0.3, "together": False}]
DESIGNS = {
    "20% labelled": Design(),
    "2% labelled": Design(labelling={"share": 0.98}),
    "90% labelled": Design(labelling={"share": 0.1}),
    "47 further, useless inputs": Design(noise=47),
    "Skewed inputs with gaps": Design(b={"skew": 1.0}, gaps=GAPS),
    "An input only in the labelled": Design(b1_in_unlabelled=0),
    "An input mostly in the labelled": Design(b1_in_unlabelled=0.1),
    "A useless proxy": Design(b={"parents": {}}),
    "Skewed target, untransformed": Design(y={"skew": 0.8}, options={"rank_normalise": False}),
    "MAF 0.1% to 1%": Design(
        genotypes={"maf": [0.001, 0.01]}, options={"filters": vt.Filters(maf=0)}
    ),
    "The same, binary": Design(
        y={"prevalence": 0.2},
        genotypes={"maf": [0.001, 0.01]},
        options={"filters": vt.Filters(maf=0)},
    ),
    "Labelling by a covariate": Design(labelling={"depends_on": {"age": 1.0}}),
    "Labelling by a biomarker": Design(labelling=SELECTED),
    "The same, skewed": Design(y={"skew": 0.8}, b={"skew": 1.0}, labelling=SELECTED),
    "The same, with gaps": Design(labelling=SELECTED, gaps=GAPS),
    "Binary, 20% cases": Design(y={"prevalence": 0.2}),
    "Binary, labelling by a biomarker": Design(y={"prevalence": 0.2}, labelling=SELECTED),
    "Binary, 1% cases": Design(y=RARE, samples=120_000),
    "Binary, 1% cases, MAF 1%": Design(
        y=RARE, genotypes={"maf": 0.01}, samples=120_000, options={"filters": vt.Filters(maf=0)}
    ),
    "Many weak null loci": Design(sets={"own": 2_000}, samples=150_000),
    "The same, with LD": Design(
        sets={"own": 1_000, "causal": 60},
        genotypes={"variants": 60_000, "ld": True, "spacing": 15_000},
        samples=100_000,
    ),
}


def best_proxy(cohort: vt.Cohort, table: pl.DataFrame, design: Design) -> np.ndarray:
    """For each pattern of gaps, a fit to everyone's true values, on their normal scale."""
    names, truth = ["B1", "B2", "B3"], cohort.complete
    values = np.log(truth[names].to_numpy()) if "skew" in design.b else truth[names].to_numpy()
    y, known = truth["Y"].to_numpy(), ~np.isnan(table[names].to_numpy())
    y = np.log(y) if "skew" in design.y else y
    proxy = np.zeros(len(y))
    for pattern in np.unique(known, axis=0):
        x, rows = (
            np.column_stack([truth["age"], values[:, pattern]]),
            (known == pattern).all(axis=1),
        )
        if "prevalence" in design.y:
            proxy[rows] = LogisticRegression(C=1e6).fit(x, y).predict_proba(x[rows])[:, 1]
        else:
            proxy[rows] = LinearRegression().fit(x, y).predict(x[rows])
    return np.exp(design.y["skew"] * proxy) if "skew" in design.y else proxy


def outcomes(design: Design, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    cohort = vt.simulate(design.model(), seed=seed)
    lucky = np.random.default_rng(seed).random(design.samples) < design.b1_in_unlabelled
    table = cohort.phenotypes.with_columns(
        B1=pl.when(pl.col("Y").is_not_null() | pl.Series(lucky)).then("B1")
    )
    options = {"covar": cohort.covariates, "seed": seed} | design.options
    study = vt.run(cohort.genotypes, table, "Y", **options)
    scans = {"corrected": study.corrected, "observed": study.observed}
    if "depends_on" not in design.labelling and design.b1_in_unlabelled == 1:
        best = table.select("IID", "Y", best=best_proxy(cohort, table, design))
        scans["best"] = vt.run(cohort.genotypes, best, "Y", proxy="best", **options).corrected
    causal, own = (cohort.truth.effects.filter(TRAIT=name)["SNP"].implode() for name in ("Y", "B1"))
    variants = study.corrected.select(
        "P",
        seed=pl.lit(seed),
        retried=pl.lit(len(study.checks) > 1),
        causal=pl.col("SNP").is_in(causal),
        own=pl.col("SNP").is_in(own),
        **{name: (scan["BETA"] / scan["SE"]) ** 2 for name, scan in scans.items()},
    )
    true = study.loci["SNP"].is_in(causal)
    true = are_true(study.loci, cohort, "Y") if design.genotypes.get("ld") else true
    return variants, study.loci.select("VERDICT", true=pl.Series(true))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    warnings.simplefilter("ignore", vt.InputWarning)
    print(
        "| Design | chi2, biomarker variants | chi2, all null | P < 1e-4 (expected) | Gain | "
        "Of the best | Confirmed (false) | Proxy-specific (causal) | Failed the check |"
    )
    print("|---|" + "--:|" * 8)
    for name, design in DESIGNS.items():
        if not re.search(options.only, name):
            continue
        seeds = range(options.first_seed, options.first_seed + options.cohorts)
        variants, loci = map(pl.concat, zip(*(outcomes(design, x) for x in seeds), strict=True))
        null, signal = variants.filter(~pl.col("causal")), variants.filter("causal").mean()
        cells = [
            f"{null.filter('own')['corrected'].mean():.2f}",
            f"{null['corrected'].mean():.3f}",
            f"{(null['P'] < 1e-4).sum()} ({len(null) / 1e4:.0f})",
        ]
        cells = [""] * 3 if design.genotypes.get("ld") else cells
        gain = (signal["corrected"] - signal["observed"]).item()
        cells.append(f"{gain / (signal['observed'].item() - 1):+.0%}")
        has_best = "best" in signal.columns and design.b.get("parents", True) and gain > 0
        cells.append(
            f"{gain / (signal['best'] - signal['observed']).item():.0%}" if has_best else ""
        )
        confirmed, specific = (
            loci.filter(VERDICT=x)["true"] for x in ("confirmed", "proxy-specific")
        )
        cells += [f"{len(confirmed)} ({(~confirmed).sum()})", f"{len(specific)} ({specific.sum()})"]
        cells.append(str(variants.filter("retried")["seed"].n_unique()))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
