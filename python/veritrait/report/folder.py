"""The files of a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import polars as pl

from veritrait.aliases import FilePath
from veritrait.association.formats import Format, TableWriter, shared_sites, suffix_of
from veritrait.correction.analyses import ANALYSES
from veritrait.io.genotypes.variants import VARIANT_SCHEMA
from veritrait.io.writers import file_names, with_p, write_tsv
from veritrait.report.page import render_index
from veritrait.runtime import log
from veritrait.runtime.checkpoints import Resumable
from veritrait.runtime.pages import ahead
from veritrait.study.overview import Studies
from veritrait.study.result import Study
from veritrait.study.stored_scans import StoredTable

TABLES = [
    *["loci", "credible_sets", "effects", "inputs", "validation", "weights"],
    *["gene_tests", "gene_verdicts"],
]
"""Attributes of a `Study`, each of which is written unless it is None."""
INDEX = "report.html"
OVERVIEW = "overview.tsv"
ABSENT = "absent_variants.tsv"


class Folder:
    def __init__(self, out: FilePath, targets: Sequence[str], format: Format) -> None:
        self._folder = Path(out)
        self._stems = dict(zip(targets, file_names(targets), strict=True))
        self._format = format

    def paths(self, target: str, binary: bool) -> dict[str, Path]:
        """Every file that a target may have."""
        stem = self._stems[target]
        names = {name: f"{stem}.{name}.tsv" for name in TABLES}
        for scan in ANALYSES:
            names[scan] = f"{stem}.{scan}.{suffix_of(self._format, _is_logistic(scan, binary))}"
        names["individual"] = f"individual/{stem}.tsv"
        names["report"] = INDEX
        names["absent"] = ABSENT
        if len(self._stems) > 1:
            names |= {"report": self._page(target), "overview": OVERVIEW}
        return {role: self._folder / name for role, name in names.items()}

    def _page(self, target: str) -> str:
        return f"{self._stems[target]}.{INDEX}"

    def write(self, study: Study, page: str, outputs: Resumable, threads: int) -> None:
        paths = self.paths(study.target, study.approach.binary)
        self._write_scans(study, paths, outputs, threads)
        for name in [*TABLES, "individual"]:
            if (table := getattr(study, name)) is not None:
                staged = outputs.stage(paths[name], private=name == "individual")
                write_tsv(with_p(table) if "P" in table.columns else table, staged)
        outputs.stage(paths["report"]).write_text(page, encoding="utf-8")

    def _write_scans(
        self, study: Study, paths: dict[str, Path], outputs: Resumable, threads: int
    ) -> None:
        """A page at a time, from where a killed attempt stopped."""
        binary = study.approach.binary
        writers = [
            TableWriter(outputs.stage(paths[scan]), self._format, _is_logistic(scan, binary))
            for scan in ANALYSES
        ]
        tables = [*map(study.scans.table, ANALYSES)]
        written: dict[str, int] = outputs.position or {}
        outputs.position = written

        def append(page: _Page, table: StoredTable, writer: TableWriter) -> None:
            results = table.page(page.number, table.results)[page.skipped :]
            writer.append(page.variants.hstack(results), page.first_row, page.sites)

        pages = _pages(tables[0], written.get(study.target), self._format)
        with log.thread_pool(threads) as pool:
            for page in ahead(pages):
                list(pool.map(partial(append, page), tables, writers))
                written[study.target] = page.first_row + len(page.variants)
                outputs.checkpoint(written)
            list(pool.map(TableWriter.finish, writers))

    def write_index(self, studies: Studies, outputs: Resumable) -> None:
        """What is for all the targets. With only one, its report is the index."""
        if (absent := next(iter(studies.values())).absent_variants) is not None:
            write_tsv(absent, outputs.stage(self._folder / ABSENT))
        if len(self._stems) == 1:
            return
        overview = studies.overview
        rounded = overview.with_columns(pl.selectors.float().round_sig_figs(6))
        write_tsv(rounded, outputs.stage(self._folder / OVERVIEW))
        pages = [self._page(name) if name in studies else None for name in overview["TARGET"]]
        index = render_index(overview.with_columns(PAGE=pl.Series(pages)))
        outputs.stage(self._folder / INDEX).write_text(index, encoding="utf-8")


@dataclass(frozen=True)
class _Page:
    """What a target's four tables share of some rows."""

    number: int
    skipped: int
    """Rows of the page that are written already."""
    first_row: int
    variants: pl.DataFrame
    sites: bytes | None


def _pages(table: StoredTable, written: int | None, format: Format) -> Iterator[_Page]:
    for number, (start, end) in enumerate(pairwise(table.starts.tolist())):
        if written is None or end > written:
            skipped = max((written or 0) - start, 0)
            variants = table.page(number, list(VARIANT_SCHEMA))[skipped:]
            yield _Page(number, skipped, start + skipped, variants, shared_sites(variants, format))


def _is_logistic(scan: str, binary: bool) -> bool:
    return binary and scan in ("observed", "corrected")
