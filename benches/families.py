"""The mixed model against GEMMA on the mice, and its calibration in simulated families.

Needs gemma and plink2. Usage: VERITRAIT_DATA=... python benches/families.py [COHORTS]
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import veritrait as vt
from markdown_table import print_header, print_row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from designs import LINEAR
from oracles import chi2_of, joined_to_gemma
from pedigrees import as_genotypes, families, partly_labelled
from programs import program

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
    genotypes = as_genotypes(calls)
    traits = np.column_stack([y, y > np.quantile(y, 0.95)])

    tables = [
        vt.scan(genotypes, y),
        *vt.scan(genotypes, traits, mixed=True).partition_by("TRAIT"),
        vt.run(genotypes, table, "V1", imputer=LINEAR, filters=vt.Filters(hwe=0, maf=0)).corrected,
    ]
    return [np.delete(chi2_of(scan), causal) for scan in tables]


def main() -> None:
    cohorts = int(sys.argv[1]) if len(sys.argv) > 1 else 8
    mice = Path(os.environ["VERITRAIT_DATA"], "mice/mice")
    with tempfile.TemporaryDirectory() as folder:
        both = joined_to_gemma(
            mice, range(1, 20), program("gemma"), program("plink2"), Path(folder)
        )
    r = np.corrcoef(both["LOG10P"], -np.log10(both["p_wald"]))[0, 1]
    print(f"-log10 P correlates at {r:.3f} with GEMMA's over {len(both):,} variants.\n")
    print_header(["Cohort", "Plain", "Mixed", "Mixed, 5% cases", "`run`, corrected"])
    for name, design in DESIGNS.items():
        found = np.hstack([null_chi2(design, 100 + at) for at in range(cohorts)])
        cells = [f"{chi2.mean():.2f} ({1000 * (chi2 > 10.828).mean():.1f})" for chi2 in found]
        print_row([name, *cells])


if __name__ == "__main__":
    main()
