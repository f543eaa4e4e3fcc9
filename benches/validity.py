"""Is the corrected scan null where it should be, and how often are the verdicts wrong?

Usage: python benches/validity.py [COHORTS]
"""

import sys

import polars as pl
import veritrait as vt

TRAITS = {
    "Y": {"variants": ["causal"], "heritability": 0.3},
    "B": {"copies": 3, "parents": {"Y": 0.55}, "variants": ["own"], "heritability": 0.5},
}
GAPS = {"traits": ["Y"], "share": 0.8}
DESIGNS = {
    "20% labelled at random": ({}, [GAPS]),
    "2% labelled": ({}, [GAPS | {"share": 0.98}]),
    "Skewed inputs with gaps": (
        {"skew": 1.0},
        [GAPS, {"traits": ["B"], "share": 0.3, "together": False}],
    ),
    "Labelling depends on a biomarker": ({}, [GAPS | {"depends_on": {"B1": 1.0}}]),
    "The same, with skewed inputs": ({"skew": 1.0}, [GAPS | {"depends_on": {"B1": 1.0}}]),
}


def outcomes(changes: dict, missing: list, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    model = {
        "samples": 60_000,
        "genotypes": {"variants": 600, "maf": [0.05, 0.5]},
        "variant_sets": {"causal": 100, "own": 300},
        "traits": TRAITS | {"B": TRAITS["B"] | changes},
        "missing": missing,
    }
    cohort = vt.simulate(model, seed=seed)
    study = vt.run(cohort.genotypes, cohort.phenotypes, "Y", seed=seed)
    causal, own = (cohort.truth.effects.filter(TRAIT=name)["SNP"].implode() for name in ("Y", "B1"))
    is_true = pl.col("SNP").is_in(causal)
    null = study.corrected.filter(pl.col("SNP").is_in(own), ~is_true)
    return null.select(chi2=(pl.col("BETA") / pl.col("SE")) ** 2), study.loci.select(
        "VERDICT", true=is_true
    )


def main() -> None:
    cohorts = int(sys.argv[1]) if len(sys.argv) > 1 else 3
    print(
        "| Design | Mean chi2 | Confirmed | of them false | Proxy-specific | of them causal "
        "|\n|---|--:|--:|--:|--:|--:|"
    )
    for name, design in DESIGNS.items():
        null, loci = map(
            pl.concat, zip(*(outcomes(*design, seed) for seed in range(cohorts)), strict=True)
        )
        confirmed, specific = (
            loci.filter(VERDICT=verdict)["true"] for verdict in ("confirmed", "proxy-specific")
        )
        counts = [len(confirmed), (~confirmed).sum(), len(specific), specific.sum()]
        print(
            f"| {name} | {null['chi2'].mean():.2f} | {' | '.join(map(str, counts))} |", flush=True
        )


if __name__ == "__main__":
    main()
