"""`run`: impute partly measured traits, scan them, and judge their loci."""

from pathlib import Path
from typing import Any

from veritrait.aliases import FilePath, Names, Progress, TableLike
from veritrait.dataset.columns import Columns
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import Filters
from veritrait.dataset.selection import Selection
from veritrait.imputation.proxy import ImputerLike
from veritrait.io.writers import file_names, with_p, write_tsv
from veritrait.loci.clump import Clumping
from veritrait.report.page import render, render_index
from veritrait.runtime import log
from veritrait.runtime.command import command
from veritrait.runtime.outputs import Outputs
from veritrait.runtime.resources import Resources
from veritrait.runtime.stages import Stages
from veritrait.study.population import assess
from veritrait.study.preparation import Sheet
from veritrait.study.proxies import Proxies
from veritrait.study.target import Study, study_target

PROTOCOL = {"maf": 0.01, "hwe": 1e-10, "min_info": 0.8}
"""The variant filters of Mukherjee, McCaw et al."""
TABLES = ["corrected", "observed", "proxy", "filled", "loci", "inputs"]


@command
def run(
    genotypes: GenotypesLike,
    pheno: TableLike,
    target: Names,
    *,
    covar: TableLike | None = None,
    covar_name: Names | None = None,
    inputs: Names | None = None,
    exclude_inputs: Names | None = None,
    proxy: Names | None = None,
    imputer: ImputerLike | None = None,
    rank_normalise: bool = True,
    mixed: bool | None = None,
    model_genotypes: GenotypesLike | None = None,
    clumping: Clumping = Clumping(),
    filters: Filters = Filters(),
    columns: Columns = Columns(),
    out: FilePath | None = None,
    device: str = "auto",
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Any:
    """Runs a machine-learning-assisted GWAS of quantitative or binary traits.

    Args:
        pheno: A table with the target and the columns that may predict it.
        target: The partly measured trait, or several.
        covar: A table of covariates. With none, the genotype file's sex is used.
        covar_name: The covariates to use, from `covar` or else from `pheno`.
        inputs: The columns that build the proxy; by default every usable one. "upstream" uses
            those that Mendelian randomisation shows to cause the target.
        proxy: A column that holds a prediction made elsewhere, one for each target.
        imputer: Builds the proxy in place of the autoencoder. Its table has the target first.
        mixed: Whether to use the mixed model; by default, if the genotypes show a need.
        model_genotypes: Check for that need and fit that model on these, such as array calls.
        filters: `maf`, `hwe` and, for dosages, `min_info` default to 0.01, 1e-10 and 0.8.
        out: A folder for the report and the tables. Only its `individual` subfolder holds
            anyone's data, and the finished stages that a rerun reuses.

    Returns:
        A `Study`; or, if `target` is a list or picks several columns, a dict of them by name.
    """
    resources = Resources.of(threads, progress)
    selection = Selection(genotypes, filters, resources)
    selection.filters = _with_protocol(selection)
    sheet = Sheet(
        selection, pheno, target, proxy, covar, covar_name, inputs, exclude_inputs, columns
    )
    genome, folder = selection.whole_genome(model_genotypes), None if out is None else Path(out)
    mixed = True if model_genotypes is not None and mixed is None else mixed
    stages, studies = Stages(folder and folder / "individual" / "stages"), {}
    stems = dict(zip(sheet.targets, file_names(sheet.targets), strict=True))
    pages = {
        name: f"{stem}.report.html" if len(stems) > 1 else "report.html"
        for name, stem in stems.items()
    }
    with Outputs(folder and folder / "run.json") as outputs:
        # Staged first, so that a bad path does not wait for the training.
        files = {
            name: _stage(outputs, folder, stems[name], pages[name]) for name in stems if folder
        }
        for name in sheet.targets:
            with log.section():
                data = sheet.prepare(name, rank_normalise)
                population = assess(
                    selection, genome, data.rows >= 0, data.covariates, mixed, stages
                )
                proxies = Proxies(data, population, imputer, seed, device, stages)
                studies[name] = study_target(proxies, clumping)
            log.record().results.setdefault("targets", {})[name] = studies[name].results()
            if folder:
                _write(studies[name], files[name])
        if folder and len(studies) > 1:
            index = render_index(
                {name: (pages[name], own.summary) for name, own in studies.items()}
            )
            outputs.stage(folder / "report.html").write_text(index, encoding="utf-8")
    stages.remove_unused()
    return studies[sheet.targets[0]] if isinstance(target, str) and len(studies) == 1 else studies


def _with_protocol(selection: Selection) -> Filters:
    filters, dosages = selection.filters, any(part.source.has_dosages for part in selection.parts)
    unset = {name: value for name, value in PROTOCOL.items() if getattr(filters, name) is None}
    if not dosages:
        unset.pop("min_info", None)
    if unset:
        flags = " ".join(f"--{name.replace('_', '-')} {value:g}" for name, value in unset.items())
        log.note(f"Variants are filtered by default with {flags}.")
    return filters.with_defaults(unset)


def _stage(outputs: Outputs, folder: Path, stem: str, page: str) -> dict[str, Path]:
    return {name: outputs.stage(folder / f"{stem}.{name}.tsv") for name in TABLES} | {
        "individual": outputs.stage(folder / "individual" / f"{stem}.tsv", private=True),
        "report": outputs.stage(folder / page),
    }


def _write(study: Study, files: dict[str, Path]) -> None:
    for name in [*TABLES, "individual"]:
        table = getattr(study, name)
        write_tsv(with_p(table) if "LOG10P" in table.columns else table, files[name])
    files["report"].write_text(render(study), encoding="utf-8")
