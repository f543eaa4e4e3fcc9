"""The whole-genome model: power, calibration, time and memory. Prints docs/model.md's tables.

Needs GNU time, and bolt for `peer`. Usage: python benches/whole_genome.py PART... [--threads N]

The traits' variants lie on chromosomes 1 to 18, so those on the other four are null despite LD.
"""

import argparse
import itertools
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import veritrait as vt
from markdown_table import print_header, print_row
from timing import PEER_BLAS, VERITRAIT, measure

SEED = 2027
"""The priors were settled on cohorts of other seeds."""
H2 = 0.4
CAUSAL_SHARES = {"sparse": 150 / 33_000, "dense": 5_000 / 33_000}
SPACINGS = {"strong": 3_000, "weak": 12_000}
"""By the LD that they give. The first is the simulator's default."""
HELD_OUT = 4_000
LABELLED = 0.25
BESIDE_PEER = [(8_000, 6_000, "sparse"), (8_000, 6_000, "dense"), (12_000, 9_000, "sparse")]
GROWTH = [(40_000, 8_000), (160_000, 8_000), (40_000, 33_000)]


def read(path: str | Path) -> pl.DataFrame:
    return pl.read_csv(path, separator="\t", null_values="NA", infer_schema_length=None)


class Cohort:
    """Strangers with LD. The last `HELD_OUT` people have no trait, and serve to test scores."""

    def __init__(
        self, work: Path, people: int, variants: int, threads: int, ld: str = "weak"
    ) -> None:
        self.prefix = work / f"genome_{people}_{variants}_{ld}"
        self.threads = threads
        if not Path(f"{self.prefix}.truth.tsv").exists():
            self._simulate(people, variants, SPACINGS[ld])
        self.effects = read(f"{self.prefix}.truth.tsv")

    def _simulate(self, people: int, variants: int, spacing: int) -> None:
        genotypes = {"variants": variants, "ld": True, "maf": [0.02, 0.5], "spacing": spacing}
        traits = {"C": {"role": "covariate", "copies": 10}, "unused": {}}
        model = {"samples": people + HELD_OUT, "genotypes": genotypes, "traits": traits}
        made = vt.simulate(model, out=self.prefix, seed=SEED).genotypes
        rng = np.random.default_rng(SEED)
        allowed = np.flatnonzero(made.variants["CHR"].cast(int) <= 18)
        sizes = {name: round(share * variants) for name, share in CAUSAL_SHARES.items()}
        sizes |= {f"own{at}": sizes["sparse"] for at in range(3)}
        effects = np.zeros((variants, len(sizes)))
        for column, size in zip(effects.T, sizes.values(), strict=True):
            column[rng.choice(allowed, size, replace=False)] = rng.normal(size=size)
        rows = np.arange(variants, dtype=np.uint32)
        genetic = made.parts[0].source.score(rows, effects, True, self.threads, None)[0].T
        values = genetic * H2**0.5 / genetic.std(axis=0)
        values += (1 - H2) ** 0.5 * rng.normal(size=values.shape)
        table = made.samples.select("FID", "IID").hstack(pl.DataFrame(values, [*sizes]))
        table.tail(HELD_OUT).write_csv(f"{self.prefix}.held.tsv", separator="\t")
        table = table.head(people)
        table[:, :4].write_csv(f"{self.prefix}.traits.txt", separator="\t")
        # Three biomarkers of the sparse trait, each with variants of its own.
        table.select(
            "FID",
            "IID",
            **{f"B{at}": 0.56 * pl.col("sparse") + 0.83 * pl.col(f"own{at}") for at in range(3)},
            Y=pl.when(pl.int_range(pl.len()) < LABELLED * people).then("sparse"),
        ).write_csv(f"{self.prefix}.study.txt", separator="\t", null_value="NA")
        truth = made.variants.select("CHR", "SNP").hstack(pl.DataFrame(effects, [*sizes]))
        truth.write_csv(f"{self.prefix}.truth.tsv", separator="\t")

    def command(self, name: str, table: str, out: Path, *flags: object) -> list:
        files = ["--bfile", self.prefix, "--covar", f"{self.prefix}.covar.tsv"]
        files += ["--pheno", f"{self.prefix}.{table}.txt", "--out", out]
        return [VERITRAIT, name, *files, "--threads", self.threads, *flags]

    def scan(self, trait: str, *flags: object) -> tuple[pl.DataFrame, list[str]]:
        out = self.prefix.with_name("scan")
        timing = measure(self.command("scan", "traits", out, "--pheno-name", trait, *flags))
        return read(f"{out}.{trait}.tsv"), [
            f"{timing.seconds:.1f} s",
            f"{timing.mebibytes:,.0f} MiB",
        ]

    def judged(self, trait: str, chi2: pl.Series, plain: pl.DataFrame) -> list[str]:
        """The gain at the causal variants, and the null variants' mean chi2."""
        causal = self.effects[trait] != 0
        gain = (chi2.filter(causal).mean() - 1) / (chi2_of(plain).filter(causal).mean() - 1)
        return [f"{gain:.3f}", f"{chi2.filter(self.effects['CHR'] > 18).mean():.2f}"]


def chi2_of(table: pl.DataFrame) -> pl.Series:
    return (table["BETA"] / table["SE"]) ** 2


def power(work: Path, threads: int) -> None:
    print_header(["LD", "Trait", "Gain", "Null chi2", "h2 (SE)", "Time", "Memory"])
    for ld, trait in itertools.product(SPACINGS, CAUSAL_SHARES):
        cohort = Cohort(work, 40_000, 33_000, threads, ld)
        plain = cohort.scan(trait)[0]
        found, cost = cohort.scan(trait, "--mixed")
        results = json.loads((work / "scan.scan.json").read_text())["results"]
        h2 = f"{results['heritability'][trait]:.3f} ({results['heritability_se'][trait]:.3f})"
        print_row([ld, trait, *cohort.judged(trait, chi2_of(found), plain), h2, *cost])


def peer(work: Path, threads: int) -> None:
    print_header(["People x variants", "Trait", "Program", "Gain", "Null chi2", "Time", "Memory"])
    for people, variants, trait in BESIDE_PEER:
        cohort = Cohort(work, people, variants, threads)
        prefix = cohort.prefix
        judged = cohort.judged
        size = f"{people:,} x {variants:,}"
        plain = cohort.scan(trait)[0]
        found, cost = cohort.scan(trait, "--mixed")
        print_row([size, trait, "Veritrait", *judged(trait, chi2_of(found), plain), *cost])
        bolt = ["bolt", f"--bfile={prefix}", f"--phenoFile={prefix}.traits.txt"]
        bolt += [f"--phenoCol={trait}", f"--covarFile={prefix}.covar.tsv", "--qCovarCol=C{1:10}"]
        bolt += ["--lmmForceNonInf", "--LDscoresUseChip", "--verboseStats"]
        timing = measure(
            [*bolt, f"--statsFile={work / 'bolt'}", f"--numThreads={threads}"], PEER_BLAS
        )
        chi2 = read(work / "bolt")["CHISQ_BOLT_LMM"]
        cost = [f"{timing.seconds:.0f} s", f"{timing.mebibytes:,.0f} MiB"]
        print_row(["", "", "BOLT-LMM", *judged(trait, chi2, plain), *cost])


def study(work: Path, threads: int) -> None:
    cohort = Cohort(work, 40_000, 33_000, threads)
    labelled = {"pheno": f"{cohort.prefix}.study.txt", "covar": f"{cohort.prefix}.covar.tsv"}
    plain = vt.scan(cohort.prefix, **labelled, pheno_name="Y")
    held = read(f"{cohort.prefix}.held.tsv")

    def r2(weights: Path) -> str:
        scores = vt.score(cohort.prefix, weights=weights).join(held, "IID")
        return f"{np.corrcoef(scores['SCORE'], scores['sparse'])[0, 1] ** 2:.3f}"

    print_header(["Analysis", "Gain", "Null chi2", "Held-out r2", "Time"])
    alone = vt.scan(cohort.prefix, **labelled, pheno_name="Y", save_model=work / "model")
    judged = cohort.judged("sparse", chi2_of(alone), plain)
    print_row(["The labelled, with the model", *judged, r2(work / "model" / "Y.weights.tsv"), ""])
    for name, flags in {"`run --no-mixed`": ["--no-mixed"], "`run`": []}.items():
        out = work / f"run{len(flags)}"
        shutil.rmtree(out, ignore_errors=True)
        timing = measure(cohort.command("run", "study", out, "--target", "Y", *flags))
        judged = cohort.judged("sparse", chi2_of(read(out / "Y.corrected.tsv")), plain)
        score = "" if flags else r2(out / "Y.weights.tsv")
        print_row([name, *judged, score, f"{timing.seconds:.1f} s"])


def growth(work: Path, threads: int) -> None:
    """With the least memory that is accepted, so that the markers stream."""
    print_header(["People", "Variants", "`--memory`", "Time", "Memory"])
    for people, variants in GROWTH:
        cohort = Cohort(work, people, variants, threads)
        flags = ["--pheno-name", "sparse", "--mixed", "--memory", 1]
        command = map(str, cohort.command("scan", "traits", work / "scan", *flags))
        refusal = subprocess.run([*command], capture_output=True, text=True, check=False)
        least = int(re.search(r"need (\d+)", refusal.stderr)[1])
        cost = cohort.scan("sparse", "--mixed", "--memory", least)[1]
        print_row([f"{people:,}", f"{variants:,}", f"{least:,}", *cost])


def main() -> None:
    parts = {part.__name__: part for part in (power, peer, study, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--work", type=Path, default=Path(__file__).with_name("work"))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.parts:
        parts[name](options.work, options.threads)


if __name__ == "__main__":
    main()
