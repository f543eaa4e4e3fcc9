"""Grows the samples, the variants and the traits in turn, and prints time and peak memory.

Usage: python benches/scale.py [--only PATTERN] [--work FOLDER]. It needs about 10 GB of disk.
"""

import argparse
import re
import shutil
from pathlib import Path

import veritrait as vt
from markdown_table import print_header, print_row
from timing import VERITRAIT, measure

PARQUET = ["--format", "parquet"]
RUNS = [
    *(("Samples", samples, 20_000, 1, []) for samples in (125_000, 250_000, 500_000)),
    *(("Variants", 2_000, variants, 1, []) for variants in (2_500_000, 5_000_000, 10_000_000)),
    *(("Traits", 20_000, 5_000, traits, ["--memory", 1000]) for traits in (750, 1_500, 3_000)),
    *(("Samples and traits", 500_000, variants, 100, PARQUET) for variants in (4_000, 20_000)),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    parser.add_argument("--work", type=Path, default=Path(__file__).with_name("work"))
    options = parser.parse_args()
    folder = options.work / "scale"
    print_header(["Growing", "Samples", "Variants", "Traits", "Time", "Memory"])
    for name, samples, variants, traits, flags in RUNS:
        if not re.search(options.only, name):
            continue
        model = {
            "genotypes": {"maf": [0.01, 0.5]},
            "traits": {"PC": {"role": "covariate", "copies": 23}, "y": {"copies": traits}},
        }
        prefix = folder / "cohort"
        vt.simulate(model, samples=samples, variants=variants, out=prefix)
        tables = ["--pheno", f"{prefix}.pheno.tsv", "--covar", f"{prefix}.covar.tsv"]
        found = measure(
            [VERITRAIT, "scan", "--bfile", prefix, *tables, *flags, "--out", folder / "r"]
        )
        sizes = [f"{size:,}" for size in (samples, variants, traits)]
        print_row([name, *sizes, f"{found.seconds:.1f} s", f"{found.mebibytes:,.0f} MiB"])
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
