"""How often `mr` calls a biomarker's direction right, on simulated cohorts.

Usage: python benches/direction.py [REPLICATES]
"""

import sys
from collections import Counter

import polars as pl
import veritrait as vt
from markdown_table import print_header, print_row

UP = "upstream"
DOWN = "downstream"
NEITHER = "undetermined"


def trait(*sets: str, **more: object) -> dict:
    return {"variants": list(sets), "heritability": 0.35} | more


TRAITS = {
    "cause": trait("a"),
    "leaky": trait("f", "leak"),
    "hub": trait("h", role="hidden"),
    "lipid": trait("g", copies=3),
    "true": trait(
        "b",
        "shared",
        "leak",
        parents={"cause": 0.35, "leaky": 0.3, "hub": 0.3, "lipid": 0.22},
        role="hidden",
        heritability=0.4,
    ),
    "effect": trait("c", parents={"true": 0.55}),
    "noisy_cause": {"parents": {"cause": 0.55}},
    "noisy_effect": {"parents": {"effect": 0.55}},
    "copy": {"parents": {"true": 0.7}},
    "sibling": trait("d", "shared"),
    "confounded": trait("e", parents={"hub": 0.6}),
    "twin": trait("i", parents={"hub": 0.6}, copies=3),
    "echo": trait("j", parents={"true": 0.55}, copies=3),
}
BIOMARKERS = {
    "cause": ("A cause", UP),
    "noisy_cause": ("A cause, 70% noise", UP),
    "leaky": ("A cause, a fifth of its variants pleiotropic", UP),
    **{f"lipid{at}": ("One of three causes with the same variants", UP) for at in (1, 2, 3)},
    "effect": ("An effect", DOWN),
    "noisy_effect": ("An effect, 70% noise", DOWN),
    **{f"echo{at}": ("One of three effects with the same variants", DOWN) for at in (1, 2, 3)},
    "copy": ("An effect with no variants of its own", DOWN),
    "sibling": ("Shared variants, no causation", NEITHER),
    "confounded": ("A heritable common cause", NEITHER),
    **{f"twin{at}": ("The same, in three with the same variants", NEITHER) for at in (1, 2, 3)},
}
DESIGNS = {
    "everyone has both": (1.0, 0.0, False),
    "20% have the target": (1.0, 0.8, False),
    "separate samples": (1.0, 0.5, True),
    "a target that is 60% noise": (0.63, 0.0, False),
}


def calls(seed: int, reliability: float, gaps: float, separate: bool) -> list[tuple[str, str]]:
    model = {
        "samples": 80_000,
        "genotypes": {"variants": 600, "maf": [0.05, 0.5]},
        "variant_sets": dict.fromkeys([*"abcdefghij", "shared"], 40) | {"leak": 10},
        "traits": TRAITS | {"target": {"parents": {"true": reliability}}},
        "effect_correlation": [["true", "sibling", 0.8]],
        "noise_correlation": [["true", "sibling", 0.4]],
        "missing": [{"traits": ["target"], "share": gaps}],
    }
    cohort = vt.simulate(model, seed=seed)
    table = cohort.phenotypes
    if separate:
        table = table.with_columns(pl.when(pl.col("target").is_null()).then(pl.col(*BIOMARKERS)))
    directions = vt.mr(cohort.genotypes, pheno=table, target="target")
    return directions.select("BIOMARKER", "DIRECTION").rows()


def main() -> None:
    replicates = int(sys.argv[1]) if len(sys.argv) > 1 else 25
    counts = Counter()
    for design in DESIGNS.values():
        for seed in range(replicates):
            counts.update(calls(seed, *design))
    print(f"{replicates} cohorts for each design: {'; '.join(DESIGNS)}.\n")
    print_header(["The biomarker is", "Called upstream", "Called downstream", "Undetermined"])
    for description in dict.fromkeys(text for text, _ in BIOMARKERS.values()):
        names = [name for name, (text, _) in BIOMARKERS.items() if text == description]
        trials = replicates * len(DESIGNS) * len(names)
        totals = [sum(counts[name, said] for name in names) for said in (UP, DOWN, NEITHER)]
        print_row([description, *(f"{total / trials:.0%}" for total in totals)])
    made = [(BIOMARKERS[name][1], said) for name, said in counts.elements() if said != NEITHER]
    reversed_calls = sum({true, said} == {UP, DOWN} for true, said in made)
    print(f"\n{reversed_calls} of {len(made)} calls are the wrong way round.")


if __name__ == "__main__":
    main()
