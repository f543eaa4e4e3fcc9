"""The cohorts of validity.py."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import veritrait as vt
from scipy.special import expit

SELECTED = {"depends_on": {"B1": 1.0}}
RARE = {"prevalence": 0.01}
GAPS = [{"traits": ["B"], "share": 0.3, "together": False}]
UNFILTERED = {"filters": vt.Filters(maf=0)}
BIOMARKERS = ["B1", "B2", "B3"]
SMALL = {"samples": 20_000, "sets": {"causal": 30, "biomarkers": 120}}
"""For genotypes that are held in memory, or biases that need strong variants to show."""
HELD_VARIANTS = 3000
TAGS = 99

type Change = Callable[[vt.Cohort, np.random.Generator], pl.DataFrame]


@dataclass(frozen=True)
class Design:
    """Y causes three biomarkers B, which have 300 variants of their own."""

    target: dict = field(default_factory=dict)
    biomarkers: dict = field(default_factory=dict)
    labelling: dict = field(default_factory=dict)
    gaps: list = field(default_factory=list)
    genotypes: dict = field(default_factory=dict)
    sets: dict = field(default_factory=dict)
    noise: int = 0
    """Further inputs that predict nothing."""
    samples: int = 60_000
    options: dict = field(default_factory=dict)
    table: Change | None = None
    """Makes the phenotype table, where a model cannot."""
    calls: Callable[[int, np.random.Generator], np.ndarray] | None = None
    """Likewise the genotypes, for a number of people."""
    has_ld: bool = False

    def simulate(self, seed: int) -> tuple[vt.Cohort, pl.DataFrame]:
        """The cohort, and the table to study."""
        rng = np.random.default_rng(seed)
        genotypes = _on_chromosomes(self.calls(self.samples, rng)) if self.calls else None
        cohort = vt.simulate(self._model(), genotypes=genotypes, seed=seed)
        return cohort, self.table(cohort, rng) if self.table else cohort.phenotypes

    def _model(self) -> dict:
        target = {"variants": ["causal"], "heritability": 0.3, "parents": {"age": 0.2}}
        biomarkers = {"variants": ["biomarkers"], "heritability": 0.4, "parents": {"Y": 0.55}}
        traits = {
            "age": {"role": "covariate"},
            "Y": target | self.target,
            "B": biomarkers | {"copies": len(BIOMARKERS)} | self.biomarkers,
        }
        return {
            "samples": self.samples,
            "genotypes": {"variants": 10_000, "maf": [0.05, 0.5]} | self.genotypes,
            "variant_sets": {"causal": 100, "biomarkers": 300} | self.sets,
            "traits": traits | ({"noise": {"copies": self.noise}} if self.noise else {}),
            "missing": [{"traits": ["Y"], "share": 0.8} | self.labelling, *self.gaps],
        }


def _on_chromosomes(calls: np.ndarray) -> vt.Genotypes:
    places = np.arange(calls.shape[1])
    variants = {"CHR": places * 20 // len(places) + 1, "BP": (places + 1) * 300_000}
    return vt.from_array(calls, variants=pl.DataFrame(variants))


def _haplotypes(people: int, frequencies: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    draws = rng.random((2, people, len(frequencies)), np.float32)
    return (draws < frequencies.astype(np.float32)).astype(np.int8)


def two_populations(people: int, rng: np.random.Generator) -> np.ndarray:
    """The first and second halves differ by an Fst of 0.0006, too little to show as distant LD."""
    common = rng.uniform(0.1, 0.5, HELD_VARIANTS)
    drift = rng.normal(size=(2, HELD_VARIANTS)) * np.sqrt(0.0006 * common * (1 - common))
    return np.vstack([_haplotypes(people // 2, common + x, rng).sum(0, np.int8) for x in drift])


def sibships(people: int, rng: np.random.Generator) -> np.ndarray:
    """Of four, with unlinked variants."""
    frequencies = rng.uniform(0.1, 0.5, HELD_VARIANTS)
    parents = [_haplotypes(people // 4, frequencies, rng).repeat(4, axis=1) for _ in range(2)]
    return sum(np.where(rng.integers(2, size=x[0].shape, dtype=bool), *x) for x in parents)


def one_long_region(people: int, rng: np.random.Generator) -> np.ndarray:
    """The first variant has tags over 30 Mb, with an r2 of 0.25 to it and 0.06 to each other."""
    haplotypes = _haplotypes(people, np.full(HELD_VARIANTS, 0.3), rng)
    copied = rng.integers(2, size=(2, people, TAGS), dtype=bool)
    np.copyto(haplotypes[..., 1 : TAGS + 1], haplotypes[..., :1].copy(), where=copied)
    return haplotypes.sum(0, np.int8)


def _whole(cohort: vt.Cohort) -> pl.DataFrame:
    return cohort.complete.select("IID", "Y", *BIOMARKERS)


def _labelled(table: pl.DataFrame, chances: object, rng: np.random.Generator) -> pl.DataFrame:
    return table.with_columns(Y=pl.when(pl.Series(rng.random(len(table)) < chances)).then("Y"))


def _with_cause(cohort: vt.Cohort, cause: np.ndarray) -> pl.DataFrame:
    """`cause` acts on Y, and through it on the biomarkers."""
    shift = pl.Series(cause)
    biomarkers = [pl.col(name) + 0.55 * shift for name in BIOMARKERS]
    return cohort.phenotypes.with_columns(pl.col("Y") + shift, *biomarkers)


def b1_in_unlabelled(share: float) -> Change:
    def change(cohort, rng):
        lucky = pl.Series(rng.random(len(cohort.complete)) < share)
        return cohort.phenotypes.with_columns(
            B1=pl.when(pl.col("Y").is_not_null() | lucky).then("B1")
        )

    return change


def referred(cohort, rng):
    return _labelled(_whole(cohort), np.where(cohort.complete["B1"] > 0.5, 0.7, 0.02), rng)


def extremes(cohort, rng):
    return _labelled(_whole(cohort), expit(0.7 * cohort.complete["B1"].to_numpy() ** 2 - 2), rng)


def u_shaped(cohort, rng):
    table = _whole(cohort).with_columns(pl.col("B2") + 0.5 * pl.col("Y") ** 2 - 0.55 * pl.col("Y"))
    return _labelled(table, expit(1.5 * table["B1"].to_numpy() - 1.9), rng)


def every_case(cohort, rng):
    return _labelled(_whole(cohort), np.where(cohort.complete["Y"] == 1, 1, 0.1), rng)


def women_only(cohort, rng):
    """The biomarkers' own variants act on them twice as strongly in men."""
    men = cohort.genotypes.samples["SEX"] == 1
    stretched = [pl.col(x) + men * (pl.col(x) - 0.55 * pl.col("Y")) for x in BIOMARKERS]
    return _labelled(_whole(cohort).with_columns(stretched), np.where(men, 0, 0.4), rng)


def mostly_zeros(cohort, rng):
    return cohort.phenotypes.with_columns((pl.col("Y") - 1.645).clip(0))


def shifted_population(cohort, rng):
    people = len(cohort.complete)
    return _with_cause(cohort, 0.8 * (np.arange(people) < people // 2))


def strong_region(cohort, rng):
    return _with_cause(cohort, 0.38 * cohort.genotypes.read(0)[:, 0])


def wild_proxy(cohort, rng):
    """A proxy made elsewhere, in which one unlabelled person has -500."""
    proxy = cohort.complete.select(pl.mean_horizontal(BIOMARKERS)).to_series()
    return cohort.phenotypes.with_columns(
        S=proxy.scatter(cohort.phenotypes["Y"].is_null().arg_max(), -500)
    )


DESIGNS = {
    "20% labelled": Design(),
    "2% labelled": Design(labelling={"share": 0.98}),
    "90% labelled": Design(labelling={"share": 0.1}),
    "47 further, useless inputs": Design(noise=47),
    "Skewed inputs with gaps": Design(biomarkers={"skew": 1.0}, gaps=GAPS),
    "An input only in the labelled": Design(table=b1_in_unlabelled(0)),
    "An input mostly in the labelled": Design(table=b1_in_unlabelled(0.1)),
    "A useless proxy": Design(biomarkers={"parents": {}}),
    "An outside proxy with a wild value": Design(table=wild_proxy, options={"proxy": "S"}),
    "Skewed target, untransformed": Design(target={"skew": 0.8}, options={"rank_normalise": False}),
    "A target of 95% zeros, MAF 1% to 2%": Design(
        table=mostly_zeros, genotypes={"maf": [0.01, 0.02]}, options=UNFILTERED
    ),
    "MAF 0.1% to 1%": Design(genotypes={"maf": [0.001, 0.01]}, options=UNFILTERED),
    "The same, binary": Design(
        target={"prevalence": 0.2}, genotypes={"maf": [0.001, 0.01]}, options=UNFILTERED
    ),
    "Binary, 20% cases": Design(target={"prevalence": 0.2}),
    "Binary, 1% cases": Design(target=RARE, samples=120_000),
    "Binary, 1% cases, MAF 1%": Design(
        target=RARE, genotypes={"maf": 0.01}, samples=120_000, options=UNFILTERED
    ),
    "Labelling by a covariate": Design(labelling={"depends_on": {"age": 1.0}}),
    "Only women labelled": Design(table=women_only),
    "Labelling by a biomarker": Design(labelling=SELECTED),
    "The same, skewed": Design(target={"skew": 0.8}, biomarkers={"skew": 1.0}, labelling=SELECTED),
    "The same, with gaps": Design(labelling=SELECTED, gaps=GAPS),
    "The same, MAF 0.1% to 1%": Design(
        labelling=SELECTED, genotypes={"maf": [0.001, 0.01]}, options=UNFILTERED
    ),
    "The same, with a U-shaped input": Design(table=u_shaped),
    "The same, in sibships": Design(labelling=SELECTED, calls=sibships, **SMALL),
    "Binary, labelling by a biomarker": Design(target={"prevalence": 0.2}, labelling=SELECTED),
    "The same, binary with gaps": Design(target={"prevalence": 0.2}, labelling=SELECTED, gaps=GAPS),
    "Referral by a cut-off": Design(table=referred),
    "Binary, referral by a cut-off": Design(target={"prevalence": 0.1}, table=referred),
    "Labelling of a biomarker's extremes": Design(table=extremes),
    "Every case labelled, and 10% of controls": Design(
        target={"prevalence": 0.05}, table=every_case
    ),
    "Mild structure, with `--no-mixed`": Design(
        calls=two_populations, table=shifted_population, options={"mixed": False}, **SMALL
    ),
    "The same, with the mixed model": Design(
        calls=two_populations, table=shifted_population, options={"mixed": True}, **SMALL
    ),
    "One locus in a hundred clumps": Design(
        target={"variants": [], "heritability": None},
        sets={"causal": 0, "biomarkers": 90},
        samples=20_000,
        calls=one_long_region,
        table=strong_region,
        has_ld=True,
    ),
    "Many weak null loci": Design(sets={"biomarkers": 2_000}, samples=150_000),
    "The same, with LD": Design(
        sets={"biomarkers": 1_000, "causal": 60},
        genotypes={"variants": 60_000, "ld": True, "spacing": 15_000},
        samples=100_000,
        has_ld=True,
    ),
}
