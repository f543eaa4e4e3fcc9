"""`run`: impute a partly measured trait, scan it, and judge its loci."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from veritrait.association.correction import Gain, corrected_scans, inflation, measure_gain
from veritrait.imputation.proxy import ImputerLike, cross_fit
from veritrait.io.columns import Columns
from veritrait.io.genotypes import GenotypesLike
from veritrait.io.outputs import Outputs, file_names, with_p, write_tsv
from veritrait.io.phenotypes import take
from veritrait.io.record import Record
from veritrait.io.selection import Filters, Selection
from veritrait.io.types import FilePath, Names, Progress, TableLike
from veritrait.loci.clumping import COLUMNS as CLUMP_COLUMNS
from veritrait.loci.clumping import Clumping
from veritrait.loci.overlapping import Overlap
from veritrait.report.page import Findings, render
from veritrait.structure.distant_ld import distant_ld
from veritrait.study.loci import ANALYSES, find_loci
from veritrait.study.preparation import prepare

PROTOCOL = {"maf": 0.01, "hwe": 1e-10, "min_info": 0.8}
"""The variant filters of Mukherjee, McCaw et al."""
INFLATED = 1.1


@dataclass(frozen=True)
class Study:
    loci: pl.DataFrame
    """A row for each locus, with its VERDICT and the evidence for it."""
    corrected: pl.DataFrame
    """The association table to report."""
    observed: pl.DataFrame
    proxy: pl.DataFrame
    filled: pl.DataFrame
    clumps: dict[str, pl.DataFrame]
    """The clumps of each of the four scans."""
    overlap: Overlap
    """Of the observed target's clumps and the proxy's."""
    inputs: pl.DataFrame
    gain: Gain
    lambdas: dict[str, float]
    inflated: bool
    """Whether relatedness or ancestry inflates the scans. No locus is then given a verdict."""
    individual: pl.DataFrame
    """FID, IID, FOLD, TARGET, PROXY and RESIDUAL. This is the only part that is not for sharing."""
    summary: list[str]
    """The answer in a few sentences."""


def run(
    genotypes: GenotypesLike,
    pheno: TableLike,
    target: str,
    *,
    covar: TableLike | None = None,
    covar_name: Names | None = None,
    inputs: Names | None = None,
    exclude_inputs: Names | None = None,
    imputer: ImputerLike | None = None,
    rank_normalise: bool = True,
    clumping: Clumping = Clumping(),
    filters: Filters = Filters(),
    columns: Columns = Columns(),
    out: FilePath | None = None,
    device: str = "auto",
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Study:
    """Runs a machine-learning-assisted GWAS of one quantitative trait.

    Args:
        pheno: A table with the target and the columns that may predict it.
        target: The partly measured trait.
        covar: A table of covariates. With none, the genotype file's sex is used.
        covar_name: The covariates to use, from `covar` or else from `pheno`.
        inputs: The columns that build the proxy; by default every usable one.
        imputer: Builds the proxy in place of the autoencoder. Its table has the target first.
        filters: `maf`, `hwe` and, for dosages, `min_info` default to 0.01, 1e-10 and 0.8.
        out: A folder for the report and the tables. Only its `individual` subfolder holds
            anyone's data.
    """
    record = Record("run", locals())
    selection = Selection(genotypes, filters, record)
    selection.filters = _with_protocol(selection)
    data = prepare(
        selection, pheno, target, covar, covar_name, inputs, exclude_inputs, rank_normalise, columns
    )
    selection.segments  # noqa: B018  A mistake in the variant lists should not wait for the training.
    fitted = cross_fit(data.predictors(), data.target, data.scanned, imputer, seed, device, record)
    values, proxy = take(data.target.values, data.rows), take(fitted.proxy, data.rows)
    gain = measure_gain(values, proxy, data.covariates)
    scans = corrected_scans(selection, values, proxy, data.covariates, gain)

    lambdas = {name: inflation(getattr(scans, name)) for name in ANALYSES}
    structure = distant_ld(selection, data.rows >= 0, data.covariates)
    # Polygenicity raises lambda too, but leaves distant variants uncorrelated.
    inflated = max(lambdas.values()) > INFLATED and structure is not None and structure > INFLATED
    loci = find_loci(selection, scans, gain.slope, clumping, inflated)
    tables = {name: getattr(scans, name) for name in ANALYSES}
    findings = Findings(
        target=data.target.name,
        scans=tables,
        lambdas=lambdas,
        structure=structure,
        inflated=inflated,
        gain=gain,
        loci=loci.table,
        clump_counts={name: len(clumps) for name, clumps in loci.clumps.items()},
        overlap=loci.overlap,
        inputs=data.inputs.table,
        covariates=list(data.covariates),
        rank_normalised=rank_normalise,
        filters=selection.filters,
        clumping=clumping,
        record=record,
    )
    people = selection.people
    individual = pl.DataFrame(
        {
            "FID": people["FID" if "FID" in people.columns else "IID"],
            "IID": people["IID"],
            "FOLD": fitted.folds[data.rows] + 1,
            "TARGET": values,
            "PROXY": proxy,
            "RESIDUAL": values - gain.slope * proxy,
        },
        nan_to_null=True,
    ).filter(data.rows >= 0)
    study = Study(
        loci=loci.table,
        **tables,
        clumps={name: clumps.select(CLUMP_COLUMNS) for name, clumps in loci.clumps.items()},
        overlap=loci.overlap,
        inputs=data.inputs.table,
        gain=gain,
        lambdas=lambdas,
        inflated=inflated,
        individual=individual,
        summary=findings.summary(),
    )
    if out is not None:
        _write(study, findings, Path(out))
    return study


def _with_protocol(selection: Selection) -> Filters:
    filters, dosages = selection.filters, any(part.source.has_dosages for part in selection.parts)
    unset = {name: value for name, value in PROTOCOL.items() if getattr(filters, name) is None}
    if not dosages:
        unset.pop("min_info", None)
    if unset:
        flags = " ".join(f"--{name.replace('_', '-')} {value:g}" for name, value in unset.items())
        selection.record.note(f"Variants are filtered by default with {flags}.")
    return replace(filters, **unset)  # type: ignore[arg-type]


def _write(study: Study, findings: Findings, folder: Path) -> None:
    record, gain, (name,) = findings.record, study.gain, file_names([findings.target])
    record.counts |= {"labelled": gain.labelled, "unlabelled": gain.unlabelled}
    record.results |= {
        "r2": gain.r2,
        "slope": gain.slope,
        "effective_n": gain.effective_n,
        "lambda": study.lambdas,
        "distant_ld": findings.structure,
        "inflated": study.inflated,
        "loci": findings.clump_counts,
        "verdicts": findings.verdicts(),
        "overlap": study.overlap.summary(),
    }
    with Outputs(record, folder / "run.json") as outputs:
        for analysis, table in (findings.scans | {"loci": study.loci}).items():
            write_tsv(with_p(table), outputs.stage(folder / f"{name}.{analysis}.tsv"))
        write_tsv(study.inputs, outputs.stage(folder / f"{name}.inputs.tsv"))
        write_tsv(
            study.individual, outputs.stage(folder / "individual" / f"{name}.tsv", private=True)
        )
        outputs.stage(folder / "report.html").write_text(render(findings), encoding="utf-8")
