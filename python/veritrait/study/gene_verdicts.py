"""Says of each gene whether it belongs to the target, by the rules for loci."""

import polars as pl

from veritrait.association.genes.table import BURDEN, JOINT_TESTS, OVERALL, least_log10p
from veritrait.correction.checks import GROUPS_DIFFER
from veritrait.correction.verdicts import judge
from veritrait.study.fitted import Fitted
from veritrait.study.gene_results import column_of
from veritrait.study.signals import signed_z

FINDERS = ["proxy", "corrected", "observed"]
NOT_FOUND = "not significant"
SET = ["GENE", "MASK", "AAF"]
COLUMNS = [
    *["CHR", "BP", "GENE", "VERDICT", "REASON", "FOUND_BY", "VARIANTS", "P", "LOG10P"],
    *["OBSERVED_LOG10P", "PROXY_LOG10P", "MASK", "AAF", "CARRIERS", "OBSERVED_CARRIERS"],
    *(f"{scan}{name}" for scan in ("", "OBSERVED_", "PROXY_") for name in ("BETA", "SE")),
    *["IMPLIED_BETA", "SELECTIVE_P", "SHORTFALL_P"],
]


def judged_genes(
    fitted: Fitted, tests: pl.DataFrame, noise: dict[str, float], fdr: float
) -> pl.DataFrame:
    """A row for each gene: its overall tests, and the burden that best shows its direction."""
    genes = _side_by_side(tests.filter(TEST=OVERALL), ["GENE"], ["LOG10P"])
    genes = genes.select("CHR", "BP", "GENE", "VARIANTS", "P", "^.*LOG10P$")
    threshold = least_log10p(len(genes))

    def passes(scan: str) -> pl.Expr:
        return (pl.col(column_of(scan, "LOG10P")) >= threshold).fill_null(False)

    finder = pl.coalesce(pl.when(passes(scan)).then(pl.lit(scan)) for scan in FINDERS)
    genes = genes.with_columns(
        FOUND_BY=finder, SIGNIFICANT=passes("corrected"), OBSERVED_SIGNIFICANT=passes("observed")
    )
    genes = genes.join(_burdens(tests, genes, threshold), "GENE", maintain_order="left")
    doubt = (
        pl.when(pl.lit(fitted.inflated))
        .then(pl.lit("relatives or ancestry are not corrected for"))
        .when("DIFFERS")
        .then(pl.lit("the labelled differ from the rest at this gene"))
        .when(pl.col("BETA").is_null())
        .then(pl.lit("the gene's burden cannot be fitted in the labelled"))
    )
    genes = genes.with_columns(
        IMPLIED_BETA=pl.col("PROXY_BETA") * fitted.plan.analyses.estimator.implied
    )
    found = genes.drop_nulls("FOUND_BY").with_columns(
        DOUBT=doubt, CORRELATION=pl.col("FOUND_BY").replace_strict(noise, return_dtype=pl.Float64)
    )
    judged = judge(found, fdr, set_aside=fitted.approach["set_aside"], driven=fitted.is_driven)
    verdicts = judged.select("GENE", "VERDICT", "REASON", "SELECTIVE_P", "SHORTFALL_P")
    return (
        genes.join(verdicts, "GENE", "left", maintain_order="left")
        .with_columns(
            pl.col("VERDICT").fill_null(NOT_FOUND),
            pl.col("REASON").replace("genome-wide significant", "significant among all the genes"),
        )
        .select(COLUMNS)
    )


def _side_by_side(rows: pl.DataFrame, keys: list[str], columns: list[str]) -> pl.DataFrame:
    """The corrected rows, with those columns of the other scans."""
    table = rows.filter(SCAN="corrected")
    for scan in ("observed", "proxy"):
        renamed = [pl.col(column).alias(column_of(scan, column)) for column in columns]
        table = table.join(
            rows.filter(SCAN=scan).select(*keys, *renamed), keys, maintain_order="left"
        )
    return table


def _burdens(tests: pl.DataFrame, genes: pl.DataFrame, threshold: float) -> pl.DataFrame:
    """Each gene's strongest burden in the scan that found it, or else in the corrected one."""
    burdens = tests.filter(TEST=BURDEN)
    burdens = burdens.with_columns(Z=signed_z(burdens))
    sets = _side_by_side(burdens, SET, ["CARRIERS", "BETA", "SE", "Z"])
    sets = sets.join(genes["GENE", "FOUND_BY"], "GENE", maintain_order="left")
    chosen = [pl.when(pl.col("FOUND_BY") == scan).then(column_of(scan, "Z")) for scan in FINDERS]
    # At worst, a burden has to carry the gene's overall test on its own.
    dilution = (len(JOINT_TESTS) * pl.len().over("GENE")).log10()
    sets = sets.with_columns(
        FINDER_Z=pl.coalesce(*chosen, "Z"),
        CONDITIONAL_Z="Z",
        DIFFERS=(pl.col("STATUS") == GROUPS_DIFFER).any().over("GENE"),
        LOG10P=threshold + dilution,
    )
    sufficient = signed_z(sets.with_columns(BETA=1.0))
    best = sets.with_columns(MARGIN=pl.col("FINDER_Z").abs() - sufficient).sort(
        pl.col("FINDER_Z").abs(), descending=True, maintain_order=True
    )
    kept = ["^.*(CARRIERS|BETA|SE)$", "FINDER_Z", "CONDITIONAL_Z", "MARGIN", "DIFFERS"]
    return best.unique("GENE", keep="first", maintain_order=True).select(*SET, *kept)
