"""Times Veritrait beside PLINK, checks that they agree, and prints the table of docs/speed.md.

Needs plink2, plink1.9 and GNU time, and VERITRAIT_DATA for real LD.
Usage: python benches/genotypes.py [--only PATTERN]
On a CPU with AVX-512, VERITRAIT_SIMD=avx2 shows what an older one would give.
"""

import argparse
import os
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
import veritrait as vt
from cohorts import Shape, bed, converted, with_real_ld
from markdown_table import print_header, print_row
from timing import PEER_BLAS, VERITRAIT, cpu, measure
from veritrait import _core

MAIN = Shape(100_000, 20_000)
WIDE = Shape(2_000, 1_000_000)
TALL = Shape(500_000, 20_000)
FEW = replace(MAIN, variants=5_000)


@dataclass(frozen=True)
class Job:
    peer: list
    ours: list
    call: Callable[..., object]
    """The same work through Python."""
    check: Callable[[], None]
    """Raises if the two programs' outputs differ."""


def scan_job(work: Path, shape: Shape, traits: str, kind: str = "bed") -> Job:
    prefix = bed(shape, work)
    path = prefix
    if kind == "real":
        path = with_real_ld(prefix, shape)
    elif kind != "bed":
        path = converted(prefix, kind)
    files = {
        "bed": {"bfile": path},
        "real": {"bfile": path},
        "bgen": {"bgen": f"{path}.bgen", "sample": f"{path}.sample"},
        "vcf": {"vcf": f"{path}.vcf.gz"},
    }.get(kind, {"pfile": path})
    tables = {"pheno": f"{prefix}.{traits}.tsv", "covar": f"{prefix}.covar.tsv"}
    flags = [word for name, value in (files | tables).items() for word in (f"--{name}", value)]
    extra = {"bgen": ["ref-first"], "vcf": ["--double-id"]}.get(kind, [])
    peer = ["plink2", *flags[:2], *extra, *flags[2:], "--glm", "hide-covar", "omit-ref"]

    def check() -> None:
        outputs = list(work.glob("peer.*.glm.*"))
        assert len(outputs) == len(list(work.glob("ours.*.tsv"))) > 0
        for output in outputs:
            theirs = vt.read_sumstats(output)
            table = work / f"ours.{output.name.split('.')[1]}.tsv"
            ours = vt.read_sumstats(table)
            assert ours["N"].equals(theirs["N"])
            # PLINK keeps Wald's test where we do not; the tests check those rows otherwise.
            is_wald = pl.read_csv(table, separator="\t", columns=["STATUS"])["STATUS"] != "firth"
            ours = ours.filter(is_wald)
            theirs = theirs.filter(is_wald)
            assert ours["BETA"].null_count() <= theirs["BETA"].null_count()
            # PLINK prints 6 digits, rounds dosages to 1/16384, and fits logistic models in float32.
            slack = 2e-2 if traits == "binary" else 2e-3 if kind == "bgen" else 1e-5
            scale = slack * (ours["SE"] + 1e-5 / slack * ours["BETA"].abs())
            for column in ("BETA", "SE"):
                worst = ((ours[column] - theirs[column]).abs() / scale).max()
                assert worst < 1, f"{output}: {column} differs by {worst * slack:.1e} SE"

    return Job(
        peer,
        ["scan", *flags],
        lambda **common: vt.scan(vt.GenotypeFiles(**files), **tables, **common),
        check,
    )


def clump_job(work: Path, shape: Shape) -> Job:
    prefix = bed(shape, work)
    stats = Path(f"{prefix}.ranked.tsv")
    if not stats.exists():
        # PLINK would tie every P below 1e-308, so both programs get ranks in place of P values.
        table = vt.scan(prefix, f"{prefix}.one.tsv")
        ranked = table.with_columns(
            P=pl.col("LOG10P").rank("ordinal", descending=True) / len(table)
        )
        ranked.select("CHR", "BP", "SNP", "A1", "A2", "P").write_csv(stats, separator="\t")
    flags = ["--bfile", prefix, "--clump-p1", 1, "--clump-p2", 1]
    flags += ["--clump-r2", 0.1, "--clump-kb", 250]

    def check() -> None:
        rows = [
            line.split() for line in (work / "peer.clumped").read_text().splitlines()[1:] if line
        ]
        ours = pl.read_csv(work / "ours", separator="\t")
        assert {(row[2], row[11].replace("(1)", "")) for row in rows} == set(
            ours.select("SNP", pl.col("MEMBERS").replace(".", "NONE")).rows()
        )

    settings = vt.Clumping(p1=1, p2=1)
    return Job(
        ["plink1.9", *flags, "--clump", stats],
        ["clump", *flags, "--stats", stats],
        lambda **common: vt.clump(prefix, stats, clumping=settings, **common),
        check,
    )


def score_job(work: Path, shape: Shape) -> Job:
    prefix = bed(shape, work)
    weights = Path(f"{prefix}.weights.tsv")
    rng = np.random.default_rng(0)
    columns = {f"w{at}": rng.normal(0, 0.01, shape.variants).round(6) for at in range(10)}
    vt.GenotypeFiles(bfile=prefix).open().variants.select("SNP", "A1", **columns).write_csv(
        weights, separator="\t"
    )

    def check() -> None:
        ours = pl.read_csv(work / "ours", separator="\t")
        theirs = pl.read_csv(work / "peer.sscore", separator="\t")
        np.testing.assert_allclose(ours[:, -10:], theirs[:, -10:], rtol=1e-5, atol=1e-6)

    scoring = ["--score", weights, "header", "cols=scoresums", "--score-col-nums", "3-12"]
    return Job(
        ["plink2", "--bfile", prefix, *scoring],
        ["score", "--bfile", prefix, "--weights", weights],
        lambda **common: vt.score(prefix, weights=weights, **common),
        check,
    )


def simulate_job(work: Path, shape: Shape, preset: str = "null") -> Job:
    def check() -> None:
        assert (work / "peer.bed").stat().st_size == (work / "ours.bed").stat().st_size

    return Job(
        ["plink2", "--dummy", shape.samples, shape.variants, "--make-bed"],
        ["simulate", preset, "--samples", shape.samples, "--variants", shape.variants],
        lambda **common: vt.simulate(
            preset, samples=shape.samples, variants=shape.variants, **common
        ),
        check,
    )


WORKLOADS = {
    "Linear, 1 trait": (scan_job, MAIN, "one"),
    "Linear, real LD": (scan_job, replace(MAIN, variants=15_000), "one", "real"),
    "Linear, weak LD": (scan_job, replace(MAIN, ld_reach=0.02), "one"),
    "Linear, 32 traits": (scan_job, MAIN, "many"),
    "Linear, 8 traits missing 2% to 80%": (scan_job, MAIN, "partial"),
    "Linear, 1% missing calls": (scan_job, replace(MAIN, missing=0.01), "one"),
    "Logistic, 5% cases": (scan_job, replace(MAIN, variants=1_000), "binary"),
    "Linear, 8-bit BGEN": (scan_job, MAIN, "one", "bgen"),
    "Clump, p1 1, r2 0.1, 250 kb; short LD": (clump_job, replace(MAIN, ld_reach=0.02)),
    "Clump, the same; European LD": (clump_job, replace(MAIN, variants=80_000)),
    "Simulate independent variants to .bed": (simulate_job, MAIN),
    "Simulate in LD, with 13 traits (PLINK: no LD)": (simulate_job, MAIN, "biobank"),
    "Score, 10 sets of weights": (score_job, replace(MAIN, variants=40_000)),
    "Wide: linear": (scan_job, WIDE, "one"),
    "Wide: logistic": (scan_job, replace(WIDE, variants=20_000), "binary"),
    "Wide: clump": (clump_job, replace(WIDE, variants=500_000, ld_reach=0.02)),
    "Tall: linear": (scan_job, TALL, "one"),
    "Tall: logistic": (scan_job, replace(TALL, variants=400), "binary"),
    "Tall: clump": (clump_job, replace(TALL, variants=3_000, ld_reach=0.02)),
    "Mix: 8 partial traits, 1% missing calls": (scan_job, Shape(100_000, 1_000, 0.01), "partial"),
    "Mix: the same as BGEN dosages": (scan_job, Shape(100_000, 1_000, 0.01), "partial", "bgen"),
    "Mix: logistic, MAF from 0.00005": (scan_job, Shape(100_000, 500, 0.01, 5e-5), "binary"),
    "Mix: the same in few people": (scan_job, Shape(10_000, 2_000, 0.01, 5e-5), "binary"),
    "Format: PGEN calls": (scan_job, MAIN, "one", "pgen"),
    "Format: PGEN dosages": (scan_job, MAIN, "one", "dosage"),
    "Format: VCF calls": (scan_job, FEW, "one", "vcf"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the workloads")
    parser.add_argument("--work", type=Path, default=Path(__file__).with_name("work"))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3, help="of Veritrait; PLINK runs once")
    parser.add_argument("--no-peer", action="store_true", help="skip PLINK and the comparison")
    options = parser.parse_args()
    work = options.work
    threads = ["--threads", options.threads]
    work.mkdir(parents=True, exist_ok=True)
    for program in ("plink2", "plink1.9"):
        print(subprocess.check_output([program, "--version"], text=True).strip())
    print(f"{cpu()}, {options.threads} threads, {_core.SIMD}\n")
    print_header(
        ["Workload", "Samples x variants", "PLINK", "Command", "Ratio", "Python", "Memory"]
    )
    for name, (make, shape, *arguments) in WORKLOADS.items():
        if not re.search(options.only, name):
            continue
        if "real" in arguments and "VERITRAIT_DATA" not in os.environ:
            print_row([name, "skipped: VERITRAIT_DATA is not set"])
            continue
        for stale in [*work.glob("peer*"), *work.glob("ours*")]:
            stale.unlink()
        job = make(work, shape, *arguments)
        command = [VERITRAIT, *job.ours, *threads, "--out", work / "ours"]
        ours = measure(command, repeats=options.repeats)
        start = time.perf_counter()
        job.call(out=work / "ours", threads=options.threads)
        python = time.perf_counter() - start
        peer = float("nan")
        if not options.no_peer:
            peer = measure([*job.peer, *threads, "--out", work / "peer"], PEER_BLAS).seconds
            job.check()
        size = f"{shape.samples:,} x {shape.variants:,}"
        times = [f"{peer:.1f} s", f"{ours.seconds:.2f} s", f"{peer / ours.seconds:.1f}x"]
        print_row([name, size, *times, f"{python:.2f} s", f"{ours.mebibytes:.0f} MiB"])


if __name__ == "__main__":
    main()
