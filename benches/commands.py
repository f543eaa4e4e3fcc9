"""Times every command, and its Python function, on a small and a large simulated biobank.

Usage: python benches/commands.py [--only PATTERN] [--work FOLDER]
Commands read what earlier ones wrote, so a pattern must include those, as in 'simulate|run'.
"""

import argparse
import os
import re
import shutil
import sys
import time
import warnings
from pathlib import Path

import polars as pl
import veritrait as vt
from markdown_table import print_header, print_row
from timing import VERITRAIT, measure
from veritrait.cli.commands import commands
from veritrait.cli.parser import arguments, parse

SIZES = {"small": (5_000, 4_000, 5), "large": (100_000, 20_000, 49)}
"""Samples, variants and biomarkers."""
MODEL = """
variant_sets = {{ target = 100, b = 200 }}
genotypes = {{ maf = [0.02, 0.5], ld = true, spacing = 20000 }}
traits.PC = {{ role = "covariate", copies = 10 }}
traits.y = {{ variants = ["target"], heritability = 0.5 }}
traits.b = {{ copies = {}, parents = {{ y = 0.3 }}, variants = ["b"], heritability = 0.4 }}
missing = [{{ traits = ["y"], share = 0.8 }}, {{ traits = ["b"], share = 0.1, together = false }}]
"""
DATA = "--bfile c --pheno c.pheno.tsv --covar c.covar.tsv"
LINES = [
    "simulate model.toml --samples {samples} --variants {variants} --out c",
    f"run {DATA} --target y --out study",
    "impute c.pheno.tsv --out filled.tsv",
    f"scan {DATA} --out s",
    "genes --bfile e --pheno e.pheno.tsv --covar e.covar.tsv --pheno-name target "
    "--anno-file e.annotations --set-list e.setlist --mask-def e.masks --out rare",
    "merge parts",
    "pool draws.b1.tsv draws.b2.tsv draws.b3.tsv --out pooled.tsv",
    "clump --bfile c --stats s.b1.tsv --out clumps.tsv",
    "finemap --bfile c --covar c.covar.tsv --stats s.y.tsv --out sets.tsv",
    "meta s.b1.tsv s.b2.tsv s.b3.tsv --out meta.tsv",
    "plot s.b1.tsv --out figure.png",
    "overlap --bfile c --target-stats s.y.tsv --proxy-stats s.b1.tsv --out overlap",
    "score --bfile c --weights s.y.tsv --out scores.tsv",
    "pca --bfile c --out pcs.tsv",
    "kinship --bfile c --keep subset.txt --king-table-filter 0.177 --king-cutoff 0.177 --out kin",
    "ldscore --bfile c --out ld",
    "h2 s.b1.tsv --ref-ld ld",
    "rg s.y.tsv s.b1.tsv s.b2.tsv --ref-ld ld",
    "correct --target-stats s.y.tsv --proxy-labelled-stats s.b1.tsv "
    "--proxy-unlabelled-stats s.b2.tsv --intercepts 0.3,0,0 --out corrected.tsv",
    f"mr {DATA} --target y --out direction.tsv",
    "cases codes.tsv gout --out gout.tsv",
    "plan model.toml --target y --samples {samples} --variants {variants}",
    f"experiment pair {DATA} --target y --proxy b1 --out pair",
]


def prepare(name: str, samples: int) -> None:
    """Makes what a command needs beyond the outputs of those before it."""
    if name == "merge":
        for index in range(1, 5):
            vt.scan("c", "c.pheno.tsv", out="parts", shard=(index, 4))
    elif name == "pool":
        vt.scan("c", "filled.tsv", pheno_name=["b1", "b2", "b3"], out="draws")
    elif name == "genes":
        vt.simulate("sequencing", samples=samples, out="e")
    elif name in ("kinship", "cases"):
        people = pl.read_csv("c.pheno.tsv", separator="\t", columns=["IID"])
        people[:20_000].write_csv("subset.txt")
        code = pl.int_range(pl.len()) % 100
        fields = {f"p{field}": pl.format("M{}|C{}", code, code) for field in (41202, 41204, 41270)}
        fields |= {f"p20002_i0_a{at}": code + 1400 + at for at in range(30)}
        people.with_columns(**fields, p20003=code).write_csv("codes.tsv", separator="\t")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    parser.add_argument("--work", type=Path, default=Path(__file__).with_name("work"))
    options = parser.parse_args()
    rows = {}
    warnings.simplefilter("ignore", vt.InputWarning)
    work = options.work.resolve()
    for size, (samples, variants, biomarkers) in SIZES.items():
        (work / size).mkdir(parents=True, exist_ok=True)
        os.chdir(work / size)
        Path("model.toml").write_text(MODEL.format(biomarkers))
        for line in LINES:
            words = line.format(samples=samples, variants=variants).split()
            if not re.search(options.only, words[0]):
                continue
            prepare(words[0], samples)
            # A study would otherwise reuse its stages.
            shutil.rmtree("study", ignore_errors=True)
            whole = measure([VERITRAIT, *words])
            shutil.rmtree("study", ignore_errors=True)
            # Imported now, so that the import is not timed.
            getattr(vt, words[0])
            parsed = parse(commands(), words)
            start = time.perf_counter()
            parsed.command(**arguments(parsed))
            in_python = time.perf_counter() - start
            print(size, words[0], f"{whole.seconds:.2f} s", file=sys.stderr)
            cells = rows.setdefault(words[0], [f"`{words[0]}`"])
            cells += [f"{whole.seconds:.2f} s", f"{in_python:.2f} s"]
            if size == "large":
                cells.append(f"{whole.mebibytes:,.0f} MiB")
    print_header(["Command", "Small", "In Python", "Large", "In Python", "Memory"])
    for cells in rows.values():
        print_row(cells)


if __name__ == "__main__":
    main()
