from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

__version__: str
SIMD: str
STATUSES: list[str]
EXCLUSIONS: list[str]
MAX_SAMPLES: int

_Advance = Callable[[int], None] | None
_Opened = tuple[Source, bytes, list[str]]
_Locus = tuple[int, int, int, list[int]]

class InputError(ValueError): ...

@final
class Source:
    @staticmethod
    def bed(path: PathLike[str], samples: int, variants: int) -> Source: ...
    @staticmethod
    def bgen(path: PathLike[str], offsets: list[int] | None, ref_last: bool) -> _Opened: ...
    @staticmethod
    def vcf(path: PathLike[str], use_dosages: bool, threads: int) -> tuple[_Opened, list[bool]]: ...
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
    def read(self, variants: NDArray[np.uint32], threads: int) -> NDArray[np.float64]: ...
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
    ) -> Scanner: ...
    def null_models(self) -> list[tuple[int, list[int], int, int]]: ...
    def scan(
        self, source: Source, variants: NDArray[np.uint32], advance: _Advance
    ) -> dict[str, Any]: ...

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

def available_threads() -> int: ...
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
) -> tuple[list[float], list[float]]: ...
def overlapping(
    loci: list[_Locus], others: list[_Locus], by_span: bool, threads: int
) -> list[bool]: ...
