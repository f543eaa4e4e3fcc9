"""The outputs of version 0.1.0, whose records do not list them."""

import glob
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from veritrait.runtime.destinations import Destination

STUDY_TABLES = ["corrected", "observed", "proxy", "filled", "loci", "inputs"]
SOMETIMES = {
    "impute": ["draws.tsv"],
    "experiment": ["impossible.tsv", "wins.tsv", "losses.tsv", "ablations.tsv"],
}
SCAN_COLUMNS = "CHR BP SNP A1 A2 EAF N BETA SE P LOG10P STATUS"


def partial_files(destination: Destination, outputs: Collection[Path]) -> list[Path]:
    """What killed jobs left in the folders of `outputs`, named with their process numbers."""
    found = []
    for folder in {path.parent for path in outputs}:
        for path in filter(Path.is_file, folder.glob(".*.partial")):
            name = re.fullmatch(r"\.(.+)\.\d+\.partial", path.name)
            if name and (destination.naming.is_folder or folder / name[1] in outputs):
                found.append(path)
    return found


def files_of(record: dict[str, Any], destination: Destination) -> Iterator[Path]:
    """Those that the record's job, or one before it, may have written."""
    yield from map(destination.file, destination.naming.always)
    yield from map(destination.file, SOMETIMES.get(record["command"], []))
    match record["command"]:
        case "scan":
            for trait in record["results"]["traits"]:
                yield destination.record.with_name(Path(trait["FILE"]).name)
        case "ldscore":
            prefix = glob.escape(destination.out).replace("{chr}", "*")
            for suffix in ["ldscore.gz", "M", "M_5_50"]:
                yield from map(Path, glob.glob(f"{prefix}.l2.{suffix}"))  # noqa: PTH207
        case "simulate":
            yield from _simulated(record, destination)
        case "run":
            yield from _studied(record, destination.record.parent)


def _simulated(record: dict[str, Any], destination: Destination) -> Iterator[Path]:
    """The prefix may also be that of real genotypes, on which traits were simulated."""
    if _starts(destination.file("fam"), "s1\ts1\t"):
        yield from map(destination.file, ["bed", "bim", "fam", "generator.npz"])
    roles = {trait.get("role", "trait") for trait in record["results"]["model"]["traits"].values()}
    for name, is_written in {"pheno.tsv": True, "covar.tsv": "covariate" in roles}.items():
        on_given = is_written and record["arguments"]["genotypes"] is not None
        if on_given or _starts(destination.file(name), "FID\tIID.*\ns1\ts1\\s"):
            yield destination.file(name)


def _studied(record: dict[str, Any], folder: Path) -> Iterator[Path]:
    """A target of an earlier run is known by its whole set of tables."""
    stems = {path.name.removesuffix(".loci.tsv") for path in folder.glob("*.loci.tsv")}
    targets = set(record["results"]["targets"])
    for stem in stems | targets:
        tables = [folder / f"{stem}.{name}.tsv" for name in STUDY_TABLES]
        if stem in targets or all(map(Path.exists, tables)):
            yield from tables
            yield folder / f"{stem}.report.html"
            yield folder / "individual" / f"{stem}.tsv"


def is_scan_table(path: Path) -> bool:
    """A later scan of other traits replaced its record, but its columns tell."""
    if path.suffix != ".parquet":
        return _starts(path, SCAN_COLUMNS.replace(" ", "\t"))
    with suppress(pl.exceptions.PolarsError):
        names = pl.scan_parquet(path, glob=False).collect_schema().names()
        return " ".join(names).startswith(SCAN_COLUMNS)
    return False


def _starts(path: Path, pattern: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(pattern.encode(), file.read(2**20)))
