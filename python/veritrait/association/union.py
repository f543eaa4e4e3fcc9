"""Several studies' variants as one list, with each study's effects on that list's alleles."""

import numpy as np
import polars as pl

from veritrait._core import InputError
from veritrait.aliases import Indices
from veritrait.dataset.alleles import (
    NAMED,
    NoMatchError,
    on_one_strand,
    partners_of,
    require_effect_alleles,
    require_overlap,
    side_by_side,
    signs,
)
from veritrait.dataset.variant_ids import Partners, builds_differ
from veritrait.io.sumstats import KEYS, Sumstats
from veritrait.runtime import log
from veritrait.runtime.pages import Pages, blocks, drops_summed

LISTED = [*KEYS, "EAF", "REF"]
RESULTS = ["BETA", "SE", "Z", "EAF", "N"]
COMPARED = 20_000
"""The pairs of variants from which two studies' conventions are learnt."""
LEAST_COMPARED = 50


class Union:
    """A variant keeps the alleles of the first study that has it. Long tables wait on disk."""

    def __init__(self, least_overlap: float) -> None:
        self._least_overlap = least_overlap
        self.variants = Pages()
        self.results: list[Pages] = []
        """For each study, the `RESULTS` of each variant that was listed once it was added."""

    def add(self, study: Sumstats) -> None:
        require_effect_alleles(study)
        if not len(study):
            raise InputError(f"{study.label} has a header but no variants")
        variants = Pages()
        results = Pages()
        is_new = np.ones(len(study), bool)
        other_build = False
        if self.results:
            partners = self._match(study)
            is_new[partners[partners >= 0]] = False
            if other_build := builds_differ(study, self.variants, partners):
                log.warn(
                    f"{study.label} is on another genome build. It is matched by ID alone, and "
                    "its positions are not used."
                )
            self._align(study, partners, other_build, variants, results)
        for block in blocks(len(study)):
            fresh = study.take(block.start + np.flatnonzero(is_new[block]))
            variants.append(_placeless(fresh[LISTED]) if other_build else fresh[LISTED])
            results.append(fresh[RESULTS])
        self.variants = variants
        self.results.append(results)

    def _match(self, study: Sumstats) -> Partners:
        what = f"{study.label} and the studies before it"
        try:
            # A variant that matches none is not dropped, as the log would say.
            with log.quietly():
                partners = partners_of(study, self.variants)
        except NoMatchError as error:
            raise InputError(f"{what} have nothing in common: {error}") from None
        matched = int(np.count_nonzero(partners >= 0))
        require_overlap(matched, [study, self.variants], what, self._least_overlap)
        return partners

    def _align(
        self,
        study: Sumstats,
        partners: Partners,
        other_build: bool,
        variants: Pages,
        results: Pages,
    ) -> None:
        """Appends the variants listed so far, with what the study adds to them, and its results."""

        def paired(rows: Indices) -> pl.DataFrame:
            pairs = pl.DataFrame({"ROW": partners[rows], "ROW_reference": rows})
            return side_by_side(study, self.variants, pairs)

        matched = np.flatnonzero(partners >= 0)
        sample = paired(matched[:: len(matched) // COMPARED + 1])
        one_strand = on_one_strand(sample)
        with log.quietly():
            _check_frequencies(sample, signs(sample, one_strand=one_strand), study.label)
        with drops_summed():
            for block in blocks(len(partners)):
                is_matched = partners[block] >= 0
                pairs = paired(block.start + np.flatnonzero(is_matched))
                pairs = _turned(pairs, signs(pairs, one_strand=one_strand))
                lines = pl.Series(is_matched.cumsum() - 1).set(pl.Series(~is_matched), None)
                found = (_placeless(pairs) if other_build else pairs).select(pl.all().gather(lines))
                listed = self.variants.take(np.arange(block.start, block.stop))
                variants.append(_completed(listed, found))
                results.append(found[RESULTS])


def _turned(pairs: pl.DataFrame, sign: pl.Series) -> pl.DataFrame:
    """On the reference's alleles; null where that is not possible."""
    return pairs.select(
        *("CHR", "BP", "SNP"),
        pl.col("BETA", "Z") * sign,
        pl.col("SE", "N") * sign.abs(),
        EAF=0.5 + (pl.col("EAF") - 0.5) * sign,
    )


def _placeless(variants: pl.DataFrame) -> pl.DataFrame:
    return variants.with_columns(BP=pl.lit(None, pl.Int64))


def _completed(listed: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """A later study may know a variant's position or name."""
    gaps = (pl.col(name).fill_null(found[name]) for name in ("CHR", "BP", "EAF"))
    name = pl.when(NAMED).then("SNP").otherwise(found["SNP"]).fill_null(pl.col("SNP"))
    return listed.with_columns(*gaps, SNP=name)


def _check_frequencies(sample: pl.DataFrame, sign: pl.Series, label: str) -> None:
    leans = sample.select((pl.col("EAF") - 0.5) * sign, pl.col("EAF_reference") - 0.5)
    clear = leans.filter(pl.all_horizontal(pl.all().abs() > 0.2))
    opposed = (clear["EAF"] * clear["EAF_reference"] < 0).sum()
    if len(clear) >= LEAST_COMPARED and opposed > 0.8 * len(clear):
        log.warn(
            f"The frequencies in {label} are those of the other allele in the studies before it. "
            "If its effect allele is misread, name it with --field FILE:A1=COLUMN."
        )
