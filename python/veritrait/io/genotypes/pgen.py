"""PLINK 2 file sets, read through Pgenlib."""

import os
import queue
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait import _core
from veritrait._core import InputError
from veritrait.io.genotypes.part import Part
from veritrait.io.genotypes.plink import open_variants, read_samples, read_variants
from veritrait.io.genotypes.variants import VariantTable

INDEX_BLOCK = 65536
"""Variants in each block of a .pgen's index."""


def open_pgen(prefix: str) -> Part:
    pgen = Path(f"{prefix}.pgen")
    pgen.stat()
    pvar = _first_present(prefix, [".pvar", ".pvar.zst", ".bim"])
    psam = _first_present(prefix, [".psam", ".fam"])
    samples = read_samples(psam)
    table, chr_set = open_variants(pvar)
    alts: list[NDArray[np.uint32]] = [np.empty(0, np.uint32)]

    def split(sites: pl.DataFrame) -> pl.DataFrame:
        sites = sites.with_columns(pl.col("A1").str.split(","))
        alts.append(sites["A1"].list.len().to_numpy())
        return sites.explode("A1")

    variants = VariantTable(map(split, read_variants(table)))
    reader = _Reader(pgen, len(samples), np.concatenate(alts))
    source = _core.Source.callback(reader.read, len(samples), len(variants), reader.has_dosages)
    return Part(source, variants, samples, (pgen, pvar, psam), chr_set=chr_set)


def _first_present(prefix: str, suffixes: list[str]) -> Path:
    paths = [Path(prefix + suffix) for suffix in suffixes]
    return next(filter(Path.exists, paths), paths[0])


class _Reader:
    """Reads rows, one for each ALT allele, from any thread."""

    def __init__(self, path: Path, samples: int, alts: NDArray[np.uint32]) -> None:
        """`alts` counts each site's ALT alleles."""
        self._path = path
        self._samples = samples
        self._firsts = np.append(np.uint32(0), alts.cumsum(dtype=np.uint32))
        self._offsets = None
        if self._firsts[-1] > len(alts):
            self._offsets = (self._firsts + np.arange(len(self._firsts))).astype(np.uintp)
        # A Pgenlib reader serves one thread at a time.
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._idle.put(self._open())
        self.has_dosages = _inspect(path, len(alts))

    def _open(self) -> Any:
        import pgenlib

        shape = self._samples, len(self._firsts) - 1
        try:
            return pgenlib.PgenReader(os.fsencode(self._path), *shape, None, self._offsets)
        except RuntimeError as error:
            problem = os.fsdecode(error.args[0]).strip()
            raise InputError(
                f"{self._path}: {problem} Is it damaged, or from another file set than its "
                ".pvar and .psam?"
            ) from None

    def read(self, rows: NDArray[np.uint32]) -> NDArray[Any]:
        try:
            reader = self._idle.get_nowait()
        except queue.Empty:
            reader = self._open()
        read = reader.read_dosages_list if self.has_dosages else reader.read_list
        block = np.empty((len(rows), self._samples), np.float64 if self.has_dosages else np.int8)
        sites = (np.searchsorted(self._firsts, rows, "right") - 1).astype(np.uint32)
        alleles = (rows - self._firsts[sites] + 1).astype(np.int64)
        starts = np.flatnonzero(np.diff(alleles, prepend=0))
        try:
            for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
                read(sites[start:end], block[start:end], alleles[start])
        except RuntimeError as error:
            raise InputError(f"{self._path}: its genotypes cannot be read ({error})") from None
        self._idle.put(reader)
        if self.has_dosages:
            block[block < 0] = np.nan
        return block


def _inspect(path: Path, sites: int) -> bool:
    """Whether any record holds dosages. Also finds truncation, which Pgenlib meets mid-scan."""
    data = np.memmap(path, np.uint8, "r")
    mode = int(data[2])
    control = int(data[min(11, len(data) - 1)]) if sites else 0
    if mode != 0x10 or control & 15 > 7:
        return mode > 0x02
    type_bits = 8 if control & 4 else 4
    length_bytes = (control & 3) + 1
    at = 12 + 8 * -(-sites // INDEX_BLOCK)
    has_dosages = False
    end = 0
    for block, start in enumerate(data[12:at].view("<u8")):
        count = min(INDEX_BLOCK, sites - block * INDEX_BLOCK)
        types = data[at : (at := at + -(-count * type_bits // 8))]
        lengths = data[at : (at := at + count * length_bytes)].reshape(count, length_bytes)
        at += count * (control >> 4 & 3) + (-(-count // 8) if control >> 6 == 3 else 0)
        has_dosages |= type_bits == 8 and bool((types & 0x60).any())
        end = int(start) + int((lengths @ 256 ** np.arange(length_bytes)).sum())
    if end > len(data):
        raise InputError(f"{path}: the file is truncated: it has {len(data)} of {end} bytes")
    return has_dosages
