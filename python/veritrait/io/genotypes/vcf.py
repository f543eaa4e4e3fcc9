"""VCF and BCF files."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.io.chromosomes import HUMAN, ChromosomeSet, declared_set, guess_set
from veritrait.io.genotypes.part import FEMALE, MALE, Part, sample_table
from veritrait.io.genotypes.variants import parse_variants
from veritrait.runtime import log

HAPLOID = 1
UNSAID = 2
"""In `Vcf.shown`: the record has haploid genotypes, or it has DS without GT."""


def open_vcf(
    path: Path,
    hard_calls: bool,
    chr_set: ChromosomeSet | None,
    update_sex: Callable[[pl.DataFrame], pl.DataFrame],
    threads: int,
) -> Part:
    """`chr_set` stands in for a header that declares none."""
    file = _core.Vcf(path, not hard_calls, threads)
    log.note(f"VCF genotypes are read from {' and '.join(file.fields) or 'GT'}.")
    variants = parse_variants(file.variants)
    declared = declared_set(file.meta)
    species = declared or chr_set or guess_set(variants.chromosomes) or HUMAN
    for name, _ in variants.chromosome_runs(np.flatnonzero(file.shown == UNSAID).astype(np.uint32)):
        if species.spell(name) == "X":
            raise InputError(
                f"{path}: DS without GT on chromosome {name} does not say who is haploid; export "
                "the file again with GT, or give --chr-set if that is an autosome"
            )
    samples = sample_table(pl.DataFrame({"IID": file.ids}), str(path))
    on_x = [x for name, x in file.balances.items() if species.spell(name) == "X" and len(x)]
    if on_x:
        log.note("Samples with haploid calls on chromosome X are taken as male.")
        sexes = np.where(np.sum(on_x, axis=0) > 0, MALE, FEMALE)
        samples = samples.with_columns(SEX=sexes.astype(np.int8))
    samples = update_sex(samples)
    males = samples["SEX"].to_numpy() == MALE
    haploid = {}
    for name, balance in file.balances.items():
        standard = species.spell(name)
        # Where a sample's own calls do not say, the chromosome or its sex does.
        if species.is_haploid(name):
            haploid[name] = balance >= 0 if len(balance) else np.ones_like(males)
        elif standard == "X" and len(balance):
            haploid[name] = np.where(balance == 0, males, balance > 0)
        # On an autosome that others have two of, a lone dot is only a missing call.
        elif not standard.isdecimal() or (balance >= 0).all():
            haploid[name] = balance > 0
    source = file.source({name: flags.tolist() for name, flags in haploid.items()})
    has_haploid = file.shown == HAPLOID
    return Part(source, variants, samples, (path,), chr_set=declared, has_haploid=has_haploid)
