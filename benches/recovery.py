"""What the scans recover of real traits with half of the labels hidden, for docs/study.md.

Usage: VERITRAIT_DATA=... python benches/recovery.py [TRAIT ...]
"""

import os
import sys
from pathlib import Path

import numpy as np
import polars as pl
import veritrait as vt

COHORTS = {"Biochem.HDL": "mice", "Biochem.ALP": "mice", "oil": "soy", "protein": "soy"}
MOST_LABELLED = 0.8
"""These traits are nearly complete, and a study needs some who lack its target."""


def validation(cohort: str, trait: str) -> pl.DataFrame:
    prefix = Path(os.environ["VERITRAIT_DATA"], cohort, cohort)
    table = pl.read_csv(
        f"{prefix}.pheno.tsv", separator="\t", null_values="NA", infer_schema_length=None
    )
    labelled = np.random.default_rng(0).permutation(table[trait].is_not_null().arg_true())
    hidden = labelled[int(MOST_LABELLED * len(table)) :]
    table = table.with_columns(table[trait].scatter(hidden, None))
    return vt.run(prefix, table, trait, validate=True).validation


def main() -> None:
    print("| Trait | Labelled kept | Scan | Recovered | Loci (unsupported) | Slope (SE) | Signal |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for trait in sys.argv[1:] or COHORTS:
        for row in validation(COHORTS[trait], trait).fill_null(np.nan).to_dicts():
            cells = [
                f"{COHORTS[trait].capitalize()}, {trait.removeprefix('Biochem.')}",
                f"{row['LABELLED']:,.0f}",
                row["SCAN"].capitalize(),
                f"{row['RECOVERED']:.0f} of {row['FULL_LOCI']:.0f}",
                f"{row['LOCI']:.0f} ({row['UNSUPPORTED']:.0f})",
                f"{row['SLOPE']:.2f} ({row['SLOPE_SE']:.2f})".removesuffix(" (nan)"),
                f"{row['SIGNAL']:.0%}",
            ]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
