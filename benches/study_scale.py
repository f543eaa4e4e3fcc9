"""Grows a study's samples, variants and targets in turn, and times each stage of `run`.

Usage: python benches/study_scale.py [--only PATTERN] [--work FOLDER]. It needs 40 GB of disk.
"""

import argparse
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import veritrait as vt
from markdown_table import print_header, print_row
from timing import VERITRAIT, Timing, measure

STAGES = ["fit", "scan", "conclude"]


@dataclass(frozen=True)
class Size:
    samples: int
    variants: int
    targets: int = 1
    """How many are studied."""
    panel: int = 1
    """How many the table has."""
    array: int | None = None
    """How many of the variants the whole-genome model is given, if not all."""
    format: str = "tsv"
    beside_scan: bool = False
    """Whether to time a `scan` that writes as many tables."""
    whole: bool = False
    """Whether to time `run` without stages too."""

    def model(self) -> dict:
        """A panel that a quarter have measured. Each trait of it moves some of the biomarkers."""
        genotypes = {"variants": self.variants, "maf": [0.02, 0.5], "ld": True}
        genotypes["spacing"] = min(3 * 10**9 // self.variants, 12_000)
        traits = {
            "PC": {"role": "covariate", "copies": 10},
            "factor": {"variants": ["shared"], "heritability": 0.4, "copies": 4},
        }
        for at in range(1, 21):
            follows = {"variants": ["own"], "parents": {f"factor{at % 4 + 1}": 0.6, "PC1": 0.1}}
            traits[f"marker{at}"] = follows | {"heritability": 0.3}
            if at <= self.panel:
                traits[f"target{at}"] = follows | {"heritability": 0.3, "variants": ["target"]}
        gaps = [
            {"traits": [f"target{at + 1}" for at in range(self.panel)], "share": 0.75},
            {"traits": [f"marker{at}" for at in range(1, 6)], "share": 0.1},
        ]
        sets = {"shared": 50, "own": 50, "target": 50}
        parts = {"genotypes": genotypes, "variant_sets": sets, "traits": traits, "missing": gaps}
        return {"samples": self.samples} | parts


PANEL = Size(40_000, 33_000, panel=20, whole=True)
WIDE = Size(4_000, 400_000, beside_scan=True, whole=True)
BIOBANK = Size(500_000, 100_000, panel=3, array=10_000, format="parquet")
RUNS = [
    ("Targets", PANEL),
    ("Targets", replace(PANEL, targets=20)),
    ("Variants", WIDE),
    ("Variants", replace(WIDE, variants=4_000_000)),
    ("Most variants", Size(1_000, 20_000_000, format="parquet")),
    ("Samples", BIOBANK),
]


def cohort(size: Size, work: Path) -> Path:
    prefix = work / f"study_{size.samples}_{size.variants}_{size.panel}" / "c"
    if not Path(f"{prefix}.simulate.json").exists():
        vt.simulate(size.model(), out=prefix)
        if size.array:
            thinned = ["--bfile", prefix, "--thin-count", size.array, "--seed", 1, "--make-bed"]
            measure(["plink2", *thinned, "--out", prefix.with_name("array")])
    return prefix


def cell(timing: Timing) -> str:
    return f"{timing.seconds:.1f} s, {timing.mebibytes:,.0f} MiB"


def medians(commands: dict[str, list], out: Path) -> dict[str, Timing]:
    """Of three runs each. They take turns, so that a slow spell of the machine hits all alike."""
    timings = {name: [] for name in commands}
    for _ in range(3):
        for name, command in commands.items():
            timings[name].append(measure(command))
            shutil.rmtree(out)
    return {name: sorted(found)[1] for name, found in timings.items()}


def row(size: Size, prefix: Path) -> list[str]:
    out = prefix.with_name("out")
    shutil.rmtree(out, ignore_errors=True)
    common = ["--bfile", prefix, "--pheno", f"{prefix}.pheno.tsv", "--format", size.format]
    common += ["--covar", f"{prefix}.covar.tsv"]
    targets = ",".join(f"target{at + 1}" for at in range(size.targets))
    run = [VERITRAIT, "run", *common, "--target", targets, "--inputs", "marker*", "--out", out]
    if size.array:
        run += ["--model-genotypes", prefix.with_name("array")]
    # So that the first stage does not pay alone for bringing the file into the system's cache.
    with Path(f"{prefix}.bed").open("rb") as bed:
        while bed.read(2**24):
            pass
    fit = measure([*run, "--stage", "fit"])
    # One shard of a small study would only copy the fit's trial scans.
    scans = [measure([*run, "--stage", "scan", "--shard", f"{at}/2"]) for at in (1, 2)]
    scan = Timing(sum(x.seconds for x in scans), max(x.mebibytes for x in scans))
    cells = [*map(cell, [fit, scan, measure([*run, "--stage", "conclude"])])]
    shutil.rmtree(out)
    commands = {"run": run} if size.whole else {}
    if size.beside_scan:
        traits = ["--pheno-name", "target1,marker1,marker6,marker7", "--maf", 0.01, "--hwe", 1e-10]
        commands["scan"] = [VERITRAIT, "scan", *common, *traits, "--out", out / "scan"]
    whole = medians(commands, out)
    return cells + [cell(whole[name]) if name in whole else "" for name in ("run", "scan")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    parser.add_argument("--work", type=Path, default=Path(__file__).with_name("work"))
    options = parser.parse_args()
    print_header(["Growing", "Samples", "Variants", "Targets", *STAGES, "`run`", "`scan`"])
    for name, size in RUNS:
        if re.search(options.only, name):
            sizes = [f"{count:,}" for count in (size.samples, size.variants, size.targets)]
            print_row([name, *sizes, *row(size, cohort(size, options.work))])


if __name__ == "__main__":
    main()
