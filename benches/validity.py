"""Is the corrected scan null where it should be, how much does it gain, and how often are the
verdicts wrong? Prints the tables of docs/statistics.md, and fails if a design misses a floor.

Usage: python benches/validity.py [--cohorts N] [--only PATTERN] [--first-seed N]
"""

import argparse
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

import floors
import numpy as np
import polars as pl
import veritrait as vt
from markdown_table import print_header, print_row
from sklearn.linear_model import LinearRegression, LogisticRegression
from veritrait.workflows.demo import are_true

SAMPLES = 60_000
SELECTED = {"depends_on": {"B1": 1.0}}
RARE = {"prevalence": 0.01}
COLUMNS = [
    "chi2, biomarker variants",
    "chi2, all null",
    "P < 1e-4 (expected)",
    "Gain",
    "Of the best",
    "Precision",
    "Stated",
    "Confirmed (false)",
    "Proxy-specific (causal)",
    "Failed the check",
]


@dataclass(frozen=True)
class Design:
    """Y causes three biomarkers B, which have 300 variants of their own."""

    target: dict = field(default_factory=dict)
    biomarkers: dict = field(default_factory=dict)
    labelling: dict = field(default_factory=dict)
    gaps: list = field(default_factory=list)
    genotypes: dict = field(default_factory=dict)
    sets: dict = field(default_factory=dict)
    noise: int = 0
    """Further inputs that predict nothing."""
    b1_in_unlabelled: float = 1.0
    samples: int = SAMPLES
    options: dict = field(default_factory=dict)

    @property
    def has_ld(self) -> bool:
        return self.genotypes.get("ld", False)

    def model(self) -> dict:
        traits = {
            "age": {"role": "covariate"},
            "Y": {"variants": ["causal"], "heritability": 0.3, "parents": {"age": 0.2}}
            | self.target,
            "B": {
                "copies": 3,
                "parents": {"Y": 0.55},
                "variants": ["biomarkers"],
                "heritability": 0.4,
            }
            | self.biomarkers,
        }
        return {
            "samples": self.samples,
            "genotypes": {"variants": 10_000, "maf": [0.05, 0.5]} | self.genotypes,
            "variant_sets": {"causal": 100, "biomarkers": 300} | self.sets,
            "traits": traits | ({"noise": {"copies": self.noise}} if self.noise else {}),
            "missing": [{"traits": ["Y"], "share": 0.8} | self.labelling, *self.gaps],
        }


GAPS = [{"traits": ["B"], "share": 0.3, "together": False}]
DESIGNS = {
    "20% labelled": Design(),
    "2% labelled": Design(labelling={"share": 0.98}),
    "90% labelled": Design(labelling={"share": 0.1}),
    "47 further, useless inputs": Design(noise=47),
    "Skewed inputs with gaps": Design(biomarkers={"skew": 1.0}, gaps=GAPS),
    "An input only in the labelled": Design(b1_in_unlabelled=0),
    "An input mostly in the labelled": Design(b1_in_unlabelled=0.1),
    "A useless proxy": Design(biomarkers={"parents": {}}),
    "Skewed target, untransformed": Design(target={"skew": 0.8}, options={"rank_normalise": False}),
    "MAF 0.1% to 1%": Design(
        genotypes={"maf": [0.001, 0.01]}, options={"filters": vt.Filters(maf=0)}
    ),
    "The same, binary": Design(
        target={"prevalence": 0.2},
        genotypes={"maf": [0.001, 0.01]},
        options={"filters": vt.Filters(maf=0)},
    ),
    "Labelling by a covariate": Design(labelling={"depends_on": {"age": 1.0}}),
    "Labelling by a biomarker": Design(labelling=SELECTED),
    "The same, skewed": Design(target={"skew": 0.8}, biomarkers={"skew": 1.0}, labelling=SELECTED),
    "The same, with gaps": Design(labelling=SELECTED, gaps=GAPS),
    "Binary, 20% cases": Design(target={"prevalence": 0.2}),
    "Binary, labelling by a biomarker": Design(target={"prevalence": 0.2}, labelling=SELECTED),
    "Binary, 1% cases": Design(target=RARE, samples=120_000),
    "Binary, 1% cases, MAF 1%": Design(
        target=RARE,
        genotypes={"maf": 0.01},
        samples=120_000,
        options={"filters": vt.Filters(maf=0)},
    ),
    "Many weak null loci": Design(sets={"biomarkers": 2_000}, samples=150_000),
    "The same, with LD": Design(
        sets={"biomarkers": 1_000, "causal": 60},
        genotypes={"variants": 60_000, "ld": True, "spacing": 15_000},
        samples=100_000,
    ),
}


def best_proxy(cohort: vt.Cohort, table: pl.DataFrame, design: Design) -> np.ndarray:
    """For each pattern of gaps, a fit to everyone's true values, on their normal scale."""
    names = ["B1", "B2", "B3"]
    biomarkers = cohort.complete[names].to_numpy()
    if "skew" in design.biomarkers:
        biomarkers = np.log(biomarkers)
    target = cohort.complete["Y"].to_numpy()
    if "skew" in design.target:
        target = np.log(target)
    known = ~np.isnan(table[names].to_numpy())
    proxy = np.zeros(len(target))
    for pattern in np.unique(known, axis=0):
        inputs = np.column_stack([cohort.complete["age"], biomarkers[:, pattern]])
        rows = (known == pattern).all(axis=1)
        if "prevalence" in design.target:
            fit = LogisticRegression(C=1e6).fit(inputs, target)
            proxy[rows] = fit.predict_proba(inputs[rows])[:, 1]
        else:
            proxy[rows] = LinearRegression().fit(inputs, target).predict(inputs[rows])
    return np.exp(design.target["skew"] * proxy) if "skew" in design.target else proxy


@dataclass(frozen=True)
class Outcomes:
    """Of one cohort, or of several stacked."""

    variants: pl.DataFrame
    """Each scan's chi2, the corrected P, and whether a variant is causal or a biomarker's."""
    loci: pl.DataFrame
    """VERDICT, and whether the locus is true."""
    cohorts: pl.DataFrame
    """The stated and realised precision over the observed scan's, and whether a check failed."""

    def verdict(self, name: str) -> pl.Series:
        return self.loci.filter(VERDICT=name)["true"]


def study_cohort(design: Design, seed: int) -> Outcomes:
    cohort = vt.simulate(design.model(), seed=seed)
    lucky = np.random.default_rng(seed).random(design.samples) < design.b1_in_unlabelled
    has_b1 = pl.col("Y").is_not_null() | pl.Series(lucky)
    table = cohort.phenotypes.with_columns(B1=pl.when(has_b1).then("B1"))
    options = {"covar": cohort.covariates, "seed": seed} | design.options
    study = vt.run(cohort.genotypes, table, "Y", **options)
    scans = {"corrected": study.corrected, "observed": study.observed}
    if "depends_on" not in design.labelling and design.b1_in_unlabelled == 1:
        best = table.select("IID", "Y", best=best_proxy(cohort, table, design))
        scans["best"] = vt.run(cohort.genotypes, best, "Y", proxy="best", **options).corrected

    def affects(trait: str) -> pl.Expr:
        return pl.col("SNP").is_in(cohort.truth.effects.filter(TRAIT=trait)["SNP"].implode())

    chi2 = {name: (scan["BETA"] / scan["SE"]) ** 2 for name, scan in scans.items()}
    true = pl.Series(are_true(study.loci, cohort, "Y")) if design.has_ld else affects("Y")
    summary = {
        "stated": study.gain.effective_n / study.gain.labelled,
        "realised": ((study.observed["SE"] / study.corrected["SE"]) ** 2).median(),
        "failed_check": len(study.checks) > 1,
    }
    return Outcomes(
        study.corrected.select("P", causal=affects("Y"), biomarker=affects("B1"), **chi2),
        study.loci.select("VERDICT", true=true),
        pl.DataFrame([summary]),
    )


def study_design(design: Design, seeds: range) -> Outcomes:
    found = [study_cohort(design, seed) for seed in seeds]
    return Outcomes(
        pl.concat(outcomes.variants for outcomes in found),
        pl.concat(outcomes.loci for outcomes in found),
        pl.concat(outcomes.cohorts for outcomes in found),
    )


def cells(design: Design, outcomes: Outcomes) -> dict[str, str]:
    """By column of the printed table. A column that does not apply is left out."""
    signal = outcomes.variants.filter("causal").mean().row(0, named=True)
    gain = signal["corrected"] - signal["observed"]
    confirmed = outcomes.verdict("confirmed")
    specific = outcomes.verdict("proxy-specific")
    row = {
        "Gain": f"{gain / (signal['observed'] - 1):+.0%}",
        "Precision": f"{outcomes.cohorts['realised'].mean():.2f}",
        "Stated": f"{outcomes.cohorts['stated'].mean():.2f}",
        "Confirmed (false)": f"{len(confirmed)} ({(~confirmed).sum()})",
        "Proxy-specific (causal)": f"{len(specific)} ({specific.sum()})",
        "Failed the check": str(outcomes.cohorts["failed_check"].sum()),
    }
    if not design.has_ld:
        null = outcomes.variants.filter(causal=False)
        row["chi2, biomarker variants"] = f"{null.filter('biomarker')['corrected'].mean():.2f}"
        row["chi2, all null"] = f"{null['corrected'].mean():.3f}"
        row["P < 1e-4 (expected)"] = f"{(null['P'] < 1e-4).sum()} ({len(null) / 1e4:.0f})"
    if "best" in signal and design.biomarkers.get("parents", True) and gain > 0:
        row["Of the best"] = f"{gain / (signal['best'] - signal['observed']):.0%}"
    return row


def misses(design: Design, outcomes: Outcomes) -> Iterator[str]:
    # In LD, a variant with no effect of its own need not be null.
    if not design.has_ld:
        null = outcomes.variants.filter(causal=False)
        yield from floors.null_chi2("null variants", null["corrected"])
        yield from floors.null_chi2("biomarker variants", null.filter("biomarker")["corrected"])
    yield from floors.false_share(outcomes.verdict("confirmed"))
    yield from floors.precision(outcomes.cohorts["realised"])
    yield from floors.stated_gain(outcomes.cohorts["stated"], outcomes.cohorts["realised"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    chosen = {name: design for name, design in DESIGNS.items() if re.search(options.only, name)}
    if not chosen:
        parser.error(f"no design matches {options.only!r}")
    seeds = range(options.first_seed, options.first_seed + options.cohorts)
    warnings.simplefilter("ignore", vt.InputWarning)
    print_header(["Design", *COLUMNS])
    failures = []
    for name, design in chosen.items():
        outcomes = study_design(design, seeds)
        row = cells(design, outcomes)
        print_row([name, *(row.get(column, "") for column in COLUMNS)])
        failures += [f"{name}: {miss}" for miss in misses(design, outcomes)]
    if failures:
        sys.exit("\n".join(["\nBelow the floor:", *failures]))


if __name__ == "__main__":
    main()
