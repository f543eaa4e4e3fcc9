"""The files of a run."""

from pathlib import Path

from veritrait.io.writers import file_names, with_p, write_tsv
from veritrait.report.page import render, render_index
from veritrait.runtime.outputs import Outputs
from veritrait.study.result import Study

TABLES = ["corrected", "observed", "proxy", "filled", "loci", "inputs"]
INDEX = "report.html"


class Folder:
    def __init__(self, folder: Path, targets: list[str], validated: bool, outputs: Outputs) -> None:
        self._tables = [*TABLES, "validation"] if validated else TABLES
        self._pages: dict[str, str] = {}
        self._files: dict[str, dict[str, Path]] = {}
        for target, stem in zip(targets, file_names(targets), strict=True):
            self._pages[target] = f"{stem}.{INDEX}" if len(targets) > 1 else INDEX
            files = {name: outputs.stage(folder / f"{stem}.{name}.tsv") for name in self._tables}
            files["individual"] = outputs.stage(folder / "individual" / f"{stem}.tsv", private=True)
            self._files[target] = files | {"report": outputs.stage(folder / self._pages[target])}
        self._index = outputs.stage(folder / INDEX) if len(targets) > 1 else None

    def write(self, study: Study) -> None:
        files = self._files[study.target]
        for name in [*self._tables, "individual"]:
            table = getattr(study, name)
            write_tsv(with_p(table) if "LOG10P" in table.columns else table, files[name])
        files["report"].write_text(render(study), encoding="utf-8")

    def write_index(self, studies: dict[str, Study]) -> None:
        """With one target, its report is the index."""
        if self._index:
            answers = {name: (self._pages[name], study.summary) for name, study in studies.items()}
            self._index.write_text(render_index(answers), encoding="utf-8")
