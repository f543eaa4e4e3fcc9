from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, NotRequired, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

__version__: str
SIMD: str
STATUSES: list[str]
EXCLUSIONS: list[str]
BLOCK_BYTES: int
BLOCK_VARIANTS: int
MAX_SAMPLES: int

_Advance = Callable[[int], None] | None
_Locus = tuple[int, int, int, list[int]]

class InputError(ValueError): ...

@final
class Source:
    @staticmethod
    def bed(path: PathLike[str], samples: int, variants: int) -> Source: ...
    @staticmethod
    def pgen(path: PathLike[str], samples: int, alts: NDArray[np.uint32]) -> Source:
        """`alts` counts each site's ALT alleles."""
    @staticmethod
    def bgen(
        path: PathLike[str], index: bytes | None, chromosome: str | None, ref_last: bool
    ) -> tuple[Source, bytes, list[str], bool]: ...
    @staticmethod
    def callback(
        read: Callable[[NDArray[np.uint32]], NDArray[Any]],
        samples: int,
        variants: int,
        has_dosages: bool,
    ) -> Source: ...
    @staticmethod
    def simulated(
        samples: int,
        frequencies: NDArray[np.float64],
        linkage: tuple[NDArray[np.uint32], NDArray[np.uint16]] | None,
        missing: float,
        seed: int,
    ) -> Source: ...
    @property
    def samples(self) -> int: ...
    @property
    def has_dosages(self) -> bool: ...
    def watch(self, watcher: Callable[[], None]) -> None: ...
    def check_unchanged(self) -> None: ...
    def ids(self, variants: NDArray[np.uint32]) -> list[str]: ...
    def read(self, variants: NDArray[np.uint32], threads: int) -> NDArray[np.float64]: ...
    def carriers(
        self, variants: NDArray[np.uint32], threads: int
    ) -> tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.float64], NDArray[np.float64]]:
        """Each variant as a list of the samples that differ from its commoner homozygote.

        Returns where each list starts and where the last ends; the lists' samples and dosages,
        with NaN where missing; and for each variant the dosage of everyone else, 0 or 2.
        """
    def score(
        self,
        variants: NDArray[np.uint32],
        weights: NDArray[np.float64],
        standardise: bool,
        threads: int,
        advance: _Advance,
    ) -> tuple[NDArray[np.float64], list[float], list[float]]: ...
    def write_bed(self, path: PathLike[str], threads: int, advance: _Advance) -> None: ...

@final
class Vcf:
    def __new__(cls, path: PathLike[str], use_dosages: bool, threads: int) -> Vcf: ...
    @property
    def meta(self) -> str:
        """The header's lines before #CHROM."""
    @property
    def ids(self) -> list[str]: ...
    @property
    def variants(self) -> bytes: ...
    @property
    def fields(self) -> list[str]:
        """The FORMAT fields that the genotypes come from."""
    @property
    def shown(self) -> NDArray[np.uint8]:
        """For each row: 0 if all are diploid, 1 if some are haploid, and 2 for DS without GT."""
    @property
    def balances(self) -> dict[str, NDArray[np.int32]]:
        """By chromosome, each sample's haploid less its diploid genotypes. May be empty."""
    def source(self, haploid: dict[str, list[bool]]) -> Source:
        """`haploid` says, by chromosome, whose DS is of one copy where GT is not called."""

@type_check_only
class TraitFits(TypedDict):
    """One trait's results, with an entry for each variant that passed the filters."""

    N: NDArray[np.uint32]
    EAF: NDArray[np.float64]
    INFO: NDArray[np.float64]
    BETA: NDArray[np.float64]
    SE: NDArray[np.float64]
    P: NDArray[np.float64]
    LOG10P: NDArray[np.float64]
    """Like P, it is NaN for a quantitative trait that is `without_p`."""
    SPREAD: NDArray[np.float64]
    """For a linear fit, the genotypes' sum of squares after the covariates. Otherwise NaN."""
    STATUS: NDArray[np.uint8]
    """An index into `STATUSES`."""
    N_CASES: NotRequired[NDArray[np.uint32]]
    EAF_CASES: NotRequired[NDArray[np.float64]]
    EAF_CONTROLS: NotRequired[NDArray[np.float64]]

@type_check_only
class ScanResult(TypedDict):
    exclusions: NDArray[np.int8]
    """For each variant asked for, an index into `EXCLUSIONS`, or -1 if it passed."""
    haploid_heterozygotes: int
    traits: list[TraitFits]
    sums: list[NDArray[np.float64]]
    """For each column w of `weights`, the sum of w c over the kept samples with every covariate.

    c is the genotype less its mean among those samples, or 0 if it is missing. A NaN weight is 0.
    """
    square_sums: list[NDArray[np.float64]]
    """Likewise the sum of w c^2, for each column of `square_weights`."""

@final
class Scanner:
    def __new__(
        cls,
        kept: NDArray[np.bool_],
        founders: NDArray[np.bool_],
        haploid: NDArray[np.bool_],
        covariates: Sequence[NDArray[np.float64]],
        traits: Sequence[NDArray[np.float64]],
        binary: Sequence[bool],
        filters: object,
        threads: int,
        offsets: Sequence[NDArray[np.float64]] = ...,
        weights: Sequence[NDArray[np.float64]] = ...,
        square_weights: Sequence[NDArray[np.float64]] = ...,
        rare_only: Sequence[bool] = ...,
        without_p: Sequence[bool] = ...,
    ) -> Scanner: ...
    def null_models(self) -> list[tuple[int, list[int], int, int]]: ...
    def scan(
        self, source: Source, variants: NDArray[np.uint32], advance: _Advance
    ) -> ScanResult: ...

@final
class GenotypeMatrix:
    def __new__(
        cls,
        pieces: Sequence[tuple[Source, NDArray[np.uint32], NDArray[np.int64]]],
        fill: bool,
        threads: int,
        advance: _Advance,
    ) -> GenotypeMatrix: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    def squares(self) -> NDArray[np.float64]: ...
    def over_samples(self, x: NDArray[np.float32]) -> NDArray[np.float32]: ...
    def over_variants(self, w: NDArray[np.float32]) -> NDArray[np.float32]: ...
    def relatives(
        self, start: int, stop: int, least: float, advance: _Advance
    ) -> tuple[NDArray[np.uint32], NDArray[np.float64]]: ...

@final
class MarkerCohort:
    @staticmethod
    def prepare(
        pieces: Sequence[tuple[Source, NDArray[np.uint32], NDArray[np.int64]]],
        people: Sequence[tuple[NDArray[np.bool_], NDArray[np.float32], int]],
        threads: int,
        advance: _Advance,
    ) -> list[MarkerCohort]: ...
    def scales(self) -> NDArray[np.float32]: ...
    def free_shares(self) -> NDArray[np.float32]: ...
    def predict(
        self,
        pieces: Sequence[tuple[Source, NDArray[np.uint32], NDArray[np.int64]]],
        effects: NDArray[np.float32],
        threads: int,
    ) -> NDArray[np.float32]: ...
    def fit_chunks(
        self,
        scores: NDArray[np.float32],
        weights: NDArray[np.float32],
        priors: Sequence[tuple[float, float, float, float]],
        threads: int,
    ) -> NDArray[np.float32]: ...
    def linked(self, effects: NDArray[np.float32], threads: int) -> NDArray[np.float32]: ...

@final
class VariationalFit:
    def __new__(
        cls,
        cohort: MarkerCohort,
        traits: NDArray[np.float32],
        weights: NDArray[np.float32],
        priors: Sequence[tuple[float, float, float, float]],
    ) -> VariationalFit: ...
    @staticmethod
    def sweep(
        pieces: Sequence[tuple[Source, NDArray[np.uint32], NDArray[np.int64]]],
        fits: Sequence[VariationalFit],
        threads: int,
        advance: _Advance,
    ) -> None: ...
    def residuals(self) -> NDArray[np.float32]: ...
    def effects(self) -> NDArray[np.float32]: ...
    def scores(self) -> NDArray[np.float32]: ...
    def keep(self, columns: Sequence[int]) -> None: ...

@final
class GeneColumns:
    """The columns of as many of `genes`, from the first on, as it takes to list `room` genotypes.

    A gene is its rows of the source, their weights or none, and each mask's places among the rows.
    """

    def __new__(
        cls,
        source: Source,
        genes: Sequence[tuple[Sequence[int], Sequence[float], Sequence[Sequence[int]]]],
        counted: NDArray[np.bool_],
        haploid: NDArray[np.bool_],
        design: NDArray[np.float64],
        bins: Sequence[float],
        minor: bool,
        pooled_copies: float,
        period: int,
        room: int,
        threads: int,
    ) -> GeneColumns: ...
    def __len__(self) -> int: ...
    def source(self) -> Source: ...
    def genes(self) -> list[list[int]]:
        """Each one's first column, members, variants in a bin, and variants with ALT major."""
    def sets(self) -> list[list[int]]:
        """Each one's gene, mask, bin, number of variants and burden column."""
    def score_z(
        self, variances: NDArray[np.float64], residuals: NDArray[np.float64]
    ) -> NDArray[np.float64]: ...
    def test(
        self,
        variances: NDArray[np.float64],
        residuals: NDArray[np.float64] | None,
        scanned: NDArray[np.float64],
        skewness: float,
    ) -> tuple[list[tuple[int, float, float, float, float]], list[float]]:
        """Each set's carriers, SKAT, SKAT-O, ACAT-V and combination; and each gene's combination.

        `scanned` has each column's LOG10P with the sign of its BETA, or NaN to use its score.
        """

def available_threads() -> int: ...
def measure_rows(text: bytes, start: int, separator: int, width: int) -> tuple[int, bool]: ...
def basis(
    covariates: Sequence[NDArray[np.float64]], among: NDArray[np.bool_]
) -> NDArray[np.float64]: ...
def append_rows(
    path: PathLike[str],
    cells: Sequence[bytes | NDArray[Any] | tuple[NDArray[Any], NDArray[Any]]],
    rows: int,
    threads: int,
) -> None:
    """Adds tab-separated rows to a file. Floats get ten digits, and NaN is written as NA.

    `cells` are lines of text, uint32 counts, floats, or a pair of P and -log10 P.
    """

def resampled_deviates(
    sets: Sequence[tuple[NDArray[np.float64], NDArray[np.float64], float, float]],
    scores: NDArray[np.float64],
) -> NDArray[np.float64]:
    """For each score, the normal deviate with the two-sided P that it has as a sum of draws.

    A set of draws has ascending values with mean 0, their shares, a size that scales them, and how
    many are drawn. A score that the sum cannot reach gets infinity.
    """

def conditional_mean(
    covariance: NDArray[np.float32], rows: NDArray[np.float32]
) -> NDArray[np.float32]: ...
def likelihood_gradient(
    covariance: NDArray[np.float32], rows: NDArray[np.float32]
) -> NDArray[np.float64]: ...
def grow_trees(
    bins: NDArray[np.uint8],
    targets: NDArray[np.float32],
    starts: NDArray[np.float32],
    logistic: bool,
    training: int,
    most: int,
    ridge: float,
    rate: float,
    seed: int,
) -> tuple[NDArray[np.uint16], NDArray[np.float32]]: ...
def sum_trees(
    splits: NDArray[np.uint16], leaves: NDArray[np.float32], bins: NDArray[np.uint8]
) -> NDArray[np.float32]: ...
def log10p(
    statistics: NDArray[np.float64], df: NDArray[np.float64] | None = None
) -> NDArray[np.float64]: ...
def clump(
    source: Source,
    variants: NDArray[np.uint32],
    positions: NDArray[np.int64],
    ranks: NDArray[np.uint32],
    candidates: int,
    window: int,
    r2: float,
    diploid: NDArray[np.bool_],
    haploid: NDArray[np.bool_],
    threads: int,
    advance: _Advance,
) -> NDArray[np.int64]: ...
def ld_scores(
    source: Source,
    variants: NDArray[np.uint32],
    coordinates: NDArray[np.float64],
    window: float,
    samples: NDArray[np.bool_],
    threads: int,
    advance: _Advance,
) -> list[NDArray[np.float64]]: ...
def fill_locus(
    matrix: NDArray[np.int8],
    source: Source,
    variants: NDArray[np.uint32],
    samples: NDArray[np.int64],
    threads: int,
) -> NDArray[np.float64]: ...
def locus_over_samples(
    matrix: NDArray[np.int8], values: NDArray[np.float32], threads: int
) -> NDArray[np.float64]: ...
def locus_cross_products(
    matrix: NDArray[np.int8], rows: Sequence[int], threads: int
) -> NDArray[np.float64]: ...
def locus_over_variants(
    matrix: NDArray[np.int8], weights: NDArray[np.float32], threads: int
) -> NDArray[np.float32]: ...
def susie(
    z: NDArray[np.float64],
    ld: NDArray[np.float64] | Callable[[NDArray[np.float64]], NDArray[np.float64]],
    most: int,
) -> tuple[list[tuple[NDArray[np.float64], float, NDArray[np.float64]]], bool]:
    """Each effect's z, prior variance and shadow; and whether the fit converged."""

def overlapping(
    loci: list[_Locus], others: list[_Locus], by_span: bool, threads: int
) -> list[bool]: ...
