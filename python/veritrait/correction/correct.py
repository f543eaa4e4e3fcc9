"""`correct`: the corrected scan from summary statistics, as in POP-GWAS (Miao et al. 2024)."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import polars as pl

from veritrait import _core
from veritrait._core import InputError
from veritrait.aliases import FilePath, Names, TableLike
from veritrait.dataset.alleles import align, require_overlap
from veritrait.dataset.filters import LEAST_OVERLAP
from veritrait.heritability.ldsc import estimate_rg, munge
from veritrait.heritability.reference import ReferenceLike, read_reference
from veritrait.io.chromosomes import parse_set
from veritrait.io.sumstats import KEYS, load_studies
from veritrait.io.writers import write_result
from veritrait.runtime import log
from veritrait.runtime.command import command


@command
def correct(
    target_stats: TableLike,
    proxy_labelled_stats: TableLike,
    proxy_unlabelled_stats: TableLike,
    *,
    ref_ld: ReferenceLike | None = None,
    w_ld: ReferenceLike | None = None,
    intercepts: Sequence[float] | None = None,
    chr_set: Names | int = (),
    min_overlap: float = LEAST_OVERLAP,
    fields: Mapping[str, str] | None = None,
    out: FilePath | None = None,
) -> pl.DataFrame:
    """Sharpens a target's scan with a proxy's scans in the labelled and the unlabelled.

    The proxy must be the same function of its inputs in both groups, and must not have been
    fitted to the people it predicts. Summary statistics cannot show whether that holds.

    Args:
        ref_ld: LD scores, from which the three cross-trait intercepts are estimated.
        intercepts: Or those intercepts, for the first and second scans, the first and third, and
            the second and third.
        chr_set: For another species than humans, as in PLINK: 26, or "26 no-xy".
        min_overlap: Stop if a smaller share of the variants match.

    Returns:
        An association table with Z. N is the effective N, and BETA is in standard deviations of
        the target for one allele, or for one standard deviation of genotype if there is no EAF.
    """
    if (ref_ld is None) == (intercepts is None):
        raise InputError("give either --ref-ld, or the three cross-trait --intercepts")
    sources = [target_stats, proxy_labelled_stats, proxy_unlabelled_stats]
    scans = load_studies(sources, fields, parse_set(chr_set))
    if any(scan[name].is_null().all() for scan in scans for name in ("Z", "N")):
        raise InputError("each scan needs N, and Z or BETA and SE; name them with --field")
    if ref_ld is not None:
        reference = read_reference(ref_ld, w_ld)
        with log.quietly():
            munged = [munge(scan, reference, None, min_overlap) for scan in scans]
            rows = [estimate_rg(*pair, reference) for pair in combinations(munged, 2)]
        if failed := [row["REASON"] for row in rows if "GCOV_INTERCEPT" not in row]:
            raise InputError(f"the intercepts cannot be estimated: {failed[0]}")
        intercepts = [row["GCOV_INTERCEPT"] for row in rows]
    if intercepts is None or len(intercepts) != 3 or not all(-1 < r < 1 for r in intercepts):
        raise InputError(
            f"the intercepts are {intercepts}; three numbers between -1 and 1 are needed"
        )
    r12, r13, r23 = intercepts
    log.results(intercepts=list(intercepts))
    log.note(f"The cross-trait intercepts are {r12:.4f}, {r13:.4f} and {r23:.4f}.")

    table = scans[0].with_row_index("ROW").with_columns(Z1="Z", N1="N")
    for at in (2, 3):
        aligned = align(scans[at - 1], scans[0])
        require_overlap(len(aligned), [scans[0], scans[at - 1]], "the scans", min_overlap)
        numbered = aligned.select("ROW", pl.col("Z", "N").name.suffix(str(at)))
        table = table.join(numbered, "ROW", maintain_order="left")
    # On the standardised scale an effect is z / sqrt(N), and its standard error 1 / sqrt(N).
    s1, s2, s3 = (1 / pl.col(f"N{at}").sqrt() for at in (1, 2, 3))
    shared = s1 * (r12 * s2 - r13 * s3)
    contrast = s2**2 + s3**2 - 2 * r23 * s2 * s3
    effect = pl.col("Z1") * s1 + shared / contrast * (pl.col("Z3") * s3 - pl.col("Z2") * s2)
    se = (s1**2 - shared**2 / contrast).sqrt().fill_nan(None)
    per_allele = (2 * pl.col("EAF") * (1 - pl.col("EAF"))).sqrt().fill_null(1)
    table = table.select(
        *KEYS,
        "EAF",
        N=(se**-2).round().cast(pl.Int64, strict=False),
        BETA=effect / per_allele,
        SE=se / per_allele,
        Z=effect / se,
    )
    log10p = pl.Series(_core.log10p(table["Z"].to_numpy()), nan_to_null=True)
    status = pl.when(log10p.is_null()).then(pl.lit("not_estimable")).otherwise(pl.lit("."))
    table = table.with_columns(P=10.0**-log10p, LOG10P=log10p, STATUS=status)
    return write_result(table.select(pl.exclude("Z"), "Z"), out)
