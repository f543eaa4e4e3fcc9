"""The mixed model against GEMMA on the mice, and its calibration in simulated families.

Needs gemma and plink2. Usage: VERITRAIT_DATA=... python benches/families.py [COHORTS]
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import veritrait as vt
from sklearn.linear_model import LinearRegression
from veritrait.experiments.regressors import FirstColumnRegression

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from conftest import program
from oracles import chi2_of, joined_to_gemma
from pedigrees import as_genotypes, families, partly_labelled

DESIGNS = {
    "Sibships of 4": (1500, 4, 5000, 0),
    "The same, 16,000 people and 1,500 markers": (4000, 4, 1500, 0),
    "Admixed, Fst 0.1": (6000, 1, 5000, 0.1),
    "Admixed sibships, Fst 0.05": (1500, 4, 5000, 0.05),
}


def null_chi2(design: tuple, seed: int) -> list[np.ndarray]:
    rng = np.random.default_rng(seed)
    calls, family, ancestry = families(rng, *design)
    y, table, causal, _ = partly_labelled(rng, calls, family, ancestry)
    genotypes, traits = as_genotypes(calls), np.column_stack([y, y > np.quantile(y, 0.95)])
    linear = FirstColumnRegression(LinearRegression())
    tables = [
        vt.scan(genotypes, y),
        *vt.scan(genotypes, traits, mixed=True).partition_by("TRAIT"),
        vt.run(genotypes, table, "V1", imputer=linear, filters=vt.Filters(hwe=0, maf=0)).corrected,
    ]
    return [np.delete(chi2_of(own), causal) for own in tables]


def main() -> None:
    mice = Path(os.environ["VERITRAIT_DATA"], "mice/mice")
    with tempfile.TemporaryDirectory() as folder:
        both = joined_to_gemma(
            mice, range(1, 20), program("gemma"), program("plink2"), Path(folder)
        )
    r = np.corrcoef(both["LOG10P"], -np.log10(both["p_wald"]))[0, 1]
    print(f"-log10 P correlates at {r:.3f} with GEMMA's over {len(both):,} variants.\n")
    print("| Cohort | Plain | Mixed | Mixed, 5% cases | `run`, corrected |\n|---|--:|--:|--:|--:|")
    for name, design in DESIGNS.items():
        found = np.hstack([null_chi2(design, 100 + at) for at in range(int([*sys.argv, 8][1]))])
        cells = [f"{own.mean():.2f} ({1000 * (own > 10.828).mean():.1f})" for own in found]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
