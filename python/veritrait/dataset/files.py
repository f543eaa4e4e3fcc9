"""From paths to open genotypes."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import FilePath
from veritrait.dataset.person_table import PersonTable
from veritrait.io.chromosomes import bare, chromosomes_of
from veritrait.io.genotypes.bgen import Region, open_bgen
from veritrait.io.genotypes.part import MALE, SEXES, Genotypes, Part, from_array, sample_table
from veritrait.io.genotypes.pgen import open_pgen
from veritrait.io.genotypes.plink import open_bed
from veritrait.io.genotypes.variants import parse_variants
from veritrait.runtime import log
from veritrait.runtime.resources import Resources

SUFFIXES = {"bfile": ".bed", "pfile": ".pgen", "bgen": "", "vcf": ""}
"""What each format's option needs appended to name its main file."""


@dataclass(frozen=True, kw_only=True)
class GenotypeFiles:
    """Where the genotypes are. `{chr}` in a path stands for one file a chromosome."""

    bfile: FilePath | None = field(
        default=None, metadata={"help": "Prefix of .bed, .bim and .fam.", "path": True}
    )
    pfile: FilePath | None = field(
        default=None, metadata={"help": "Prefix of .pgen, .pvar and .psam.", "path": True}
    )
    bgen: FilePath | None = field(
        default=None, metadata={"help": "A BGEN 1.1 to 1.3 file.", "path": True}
    )
    vcf: FilePath | None = field(
        default=None, metadata={"help": "A VCF or BCF file.", "path": True}
    )
    sample: FilePath | None = field(
        default=None, metadata={"help": "The BGEN file's .sample file.", "path": True}
    )
    ref_last: bool = field(default=False, metadata={"help": "A BGEN variant's last allele is REF."})
    hard_calls: bool = field(
        default=False, metadata={"help": "Use a VCF's GT even where it has DS."}
    )
    update_sex: FilePath | None = field(
        default=None, metadata={"help": "A table of IID and SEX (1 or M, 2 or F).", "path": True}
    )

    def open(self, *, threads: int | None = None) -> Genotypes:
        """Opens the files once, to be used by several analyses."""
        return open_parts(self, Resources.of(threads))


type GenotypesLike = FilePath | GenotypeFiles | Genotypes | NDArray[Any]


def open_parts(
    given: GenotypesLike,
    resources: Resources,
    chromosomes: set[str] | None = None,
    region: Region | None = None,
) -> Genotypes:
    """`chromosomes` and `region` only spare work: the result may hold other variants too."""
    if isinstance(given, np.ndarray):
        given = from_array(given)
    if isinstance(given, str | os.PathLike):
        given = _recognise(os.fspath(given))
    if isinstance(given, GenotypeFiles):
        formats = [name for name in SUFFIXES if getattr(given, name) is not None]
        if len(formats) != 1:
            raise InputError("give the genotypes with one of --bfile, --pfile, --bgen and --vcf")
        kind = formats[0]
        suffix = SUFFIXES[kind]
        pattern = os.fspath(getattr(given, kind)).removesuffix(suffix)
        names = chromosomes_of(pattern + suffix)
        if chromosomes:
            names = [name for name in names if not name or bare(name) in chromosomes]
        if not names:
            raise InputError(f"no file matches {pattern + suffix} for the chromosomes asked for")
        parts = [_open(given, kind, pattern, name, region, resources.threads) for name in names]
        given = Genotypes(_with_sexes(parts, given.update_sex), given.open)
    log.read(*(path for part in given.parts for path in part.paths))
    return given


def _recognise(path: str) -> GenotypeFiles:
    if path.endswith(".bgen"):
        return GenotypeFiles(bgen=path)
    if re.search(r"\.(vcf(\.b?gz)?|bcf)$", path):
        return GenotypeFiles(vcf=path)

    def exists(suffix: str) -> bool:
        main = path + suffix
        return any(Path(main.replace("{chr}", name)).exists() for name in chromosomes_of(main))

    if exists(".bed") and exists(".pgen"):
        raise InputError(f"both {path}.bed and {path}.pgen exist; name one with its suffix")
    is_pgen = path.endswith(".pgen") or exists(".pgen")
    return GenotypeFiles(pfile=path) if is_pgen else GenotypeFiles(bfile=path)


def _open(
    files: GenotypeFiles, kind: str, pattern: str, name: str, region: Region | None, threads: int
) -> Part:
    path = pattern.replace("{chr}", name)
    if kind == "bfile":
        return open_bed(path)
    if kind == "pfile":
        return open_pgen(path)
    if kind == "bgen":
        sample = Path(os.fspath(files.sample).replace("{chr}", name)) if files.sample else None
        return open_bgen(Path(path), sample, files.ref_last, region)
    (source, variants, ids), haploid = _core.Source.vcf(Path(path), not files.hard_calls, threads)
    log.note(f"VCF genotypes are read from {'DS' if source.has_dosages else 'GT'}.")
    columns = pl.DataFrame({"IID": ids})
    if any(haploid):
        log.note("Samples with haploid calls on chromosome X are taken as male.")
        columns = columns.with_columns(SEX=pl.Series(np.where(haploid, str(MALE), "F")))
    return Part(source, parse_variants(variants), sample_table(columns, path), (Path(path),))


def _with_sexes(parts: list[Part], source: FilePath | None) -> list[Part]:
    if source is None:
        return parts
    table = PersonTable(source, "--update-sex", unnamed="SEX")
    table.require_ids()
    names = [name for name in table.names if name.lower() == "sex"]
    name = (names or table.pick("SEX", "--update-sex"))[0]
    loaded = table.load([name])
    text = loaded.cells[name].cast(pl.String).str.strip_suffix(".0").str.to_lowercase()
    if set(text.drop_nulls()) == {"0", "1"}:
        raise InputError(f"{table.label}: sex is coded 0/1; use 1 or M for male, 2 or F for female")
    sexes = text.replace_strict(SEXES, default=0).fill_null(0).cast(pl.Int8).to_numpy()
    if not sexes.any():
        raise InputError(f"{table.label}: nobody has a sex; use 1 or M for male, 2 or F for female")

    def update(samples: pl.DataFrame) -> pl.DataFrame:
        rows = loaded.rows_of(samples)
        return samples.with_columns(SEX=np.where(rows < 0, samples["SEX"], sexes[rows]))

    return [replace(part, samples=update(part.samples)) for part in parts]
