"""From paths to open genotypes."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veritrait._core import InputError
from veritrait.aliases import FilePath, Names
from veritrait.dataset.patterns import expand
from veritrait.dataset.sexes import sex_updater
from veritrait.io.chromosomes import ChromosomeSet, chromosomes_of, guess_set, parse_set
from veritrait.io.genotypes.bgen import open_bgen
from veritrait.io.genotypes.part import Genotypes, Part, from_array
from veritrait.io.genotypes.pgen import open_pgen
from veritrait.io.genotypes.plink import open_bed
from veritrait.io.genotypes.stamps import Stamps
from veritrait.io.genotypes.vcf import open_vcf
from veritrait.runtime import log
from veritrait.runtime.resources import Resources

SUFFIXES = {"bfile": ".bed", "pfile": ".pgen", "bgen": "", "vcf": ""}
"""What each format's option needs appended to name its main file."""
COMPANIONS = {
    "bfile": [".bim", ".fam"],
    "pfile": [".pvar", ".pvar.zst", ".psam", ".bim", ".fam"],
    "bgen": [".bgi"],
    "vcf": [".tbi", ".csi"],
}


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
    oxford_single_chr: str | None = field(
        default=None, metadata={"help": "The chromosome of every variant of the BGEN file."}
    )
    hard_calls: bool = field(
        default=False, metadata={"help": "Use a VCF's GT even where it has dosages."}
    )
    update_sex: FilePath | None = field(
        default=None, metadata={"help": "A table of IID and SEX (1 or M, 2 or F).", "path": True}
    )
    chr_set: Names = field(
        default="",
        metadata={"help": "Another species' pairs of autosomes, as in PLINK: 26, or 26,no-xy."},
    )

    def open(self, *, threads: int | None = None) -> Genotypes:
        """Opens the files once, to be used by several analyses."""
        return open_parts(self, Resources.of(threads))


type GenotypesLike = FilePath | GenotypeFiles | Genotypes | NDArray[Any]


def open_parts(
    given: GenotypesLike,
    resources: Resources,
    chromosomes: Collection[str] = (),
    chr_set: ChromosomeSet | None = None,
) -> Genotypes:
    """`chromosomes` only spares opening files. `chr_set` is for files that are given none."""
    if isinstance(given, np.ndarray):
        given = from_array(given)
    if isinstance(given, str | os.PathLike):
        given = _recognise(os.fspath(given))
    if isinstance(given, GenotypeFiles):
        given = _open_files(given, chromosomes, parse_set(given.chr_set) or chr_set, resources)
    log.read(*(path for part in given.parts for path in part.paths))
    return given


def _recognise(path: str) -> GenotypeFiles:
    if path.endswith(".bgen"):
        return GenotypeFiles(bgen=path)
    if re.search(r"\.(vcf(\.b?gz|\.zst)?|bcf)$", path):
        return GenotypeFiles(vcf=path)

    def exists(suffix: str) -> bool:
        main = path + suffix
        return any(Path(main.replace("{chr}", name)).exists() for name in chromosomes_of(main))

    if exists(".bed") and exists(".pgen"):
        raise InputError(f"both {path}.bed and {path}.pgen exist; name one with its suffix")
    is_pgen = path.endswith(".pgen") or exists(".pgen")
    return GenotypeFiles(pfile=path) if is_pgen else GenotypeFiles(bfile=path)


def _open_files(
    files: GenotypeFiles,
    chromosomes: Collection[str],
    chr_set: ChromosomeSet | None,
    resources: Resources,
) -> Genotypes:
    formats = [name for name in SUFFIXES if getattr(files, name) is not None]
    if len(formats) != 1:
        raise InputError("give the genotypes with one of --bfile, --pfile, --bgen and --vcf")
    kind = formats[0]
    pattern = os.fspath(getattr(files, kind)).removesuffix(SUFFIXES[kind])
    main = pattern + SUFFIXES[kind]
    if files.oxford_single_chr and (kind != "bgen" or "{chr}" in main):
        raise InputError("--oxford-single-chr is for one BGEN file, without {chr}")
    companions = [pattern + suffix for suffix in COMPANIONS[kind]]
    if kind == "bgen":
        companions.append(os.fspath(files.sample or Path(main).with_suffix(".sample")))
    # The files that are not opened may be all that shows the species.
    guessed = guess_set(chromosomes_of(main))
    update_sex = sex_updater(files.update_sex)
    parts = []
    for name in expand(main, companions, chromosomes, chr_set):
        paths = [Path(path.replace("{chr}", name)) for path in (main, *companions)]
        # An index may be built while the scan runs.
        stamps = Stamps(path for path in paths if path.suffix not in (".bgi", ".tbi", ".csi"))
        if kind == "vcf":
            species = chr_set or guessed
            part = open_vcf(paths[0], files.hard_calls, species, update_sex, resources.threads)
        elif kind == "bgen":
            part = _open_bgen(files, paths[0], paths[-1], name)
        else:
            part = (open_bed if kind == "bfile" else open_pgen)(pattern.replace("{chr}", name))
        # A VCF needed the sexes sooner, to scale its dosages.
        if kind != "vcf":
            part = replace(part, samples=update_sex(part.samples))
        stamps.check()
        part.source.watch(stamps.check)
        chr_set = _agreed(chr_set, part)
        parts.append(part)
    return Genotypes(parts, files.open, chr_set or guessed)


def _open_bgen(files: GenotypeFiles, path: Path, sample: Path, name: str) -> Part:
    single = files.oxford_single_chr and str(files.oxford_single_chr)
    part = open_bgen(path, sample if files.sample else None, files.ref_last, single or name or None)
    if not single:
        return part
    names = dict.fromkeys(part.variants.chromosomes, single)
    return replace(part, variants=part.variants.renamed(names))


def _agreed(chr_set: ChromosomeSet | None, part: Part) -> ChromosomeSet | None:
    if chr_set and part.chr_set and chr_set.autosomes not in (None, part.chr_set.autosomes):
        raise InputError(
            f"{part.paths[0]} declares the chromosome set {part.chr_set}, not {chr_set}; "
            "correct --chr-set, or the ##chrSet line"
        )
    return part.chr_set or chr_set
