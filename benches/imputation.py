"""Accuracy and time of `veritrait impute` on NHANES, with its hidden cells blanked.

Usage: VERITRAIT_DATA=... python benches/imputation.py [OPTIONS OF impute]
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import cpu, measure

LEAST_CELLS = 200


def main() -> None:
    folder = Path(os.environ["VERITRAIT_DATA"], "nhanes")
    table = pl.read_csv(folder / "adults.csv.gz", infer_schema_length=None)
    cells = pl.read_csv(folder / "hidden_cells.csv.gz").partition_by("column", as_dict=True)
    hidden = {name: table["ID"].is_in(rows["ID"].implode()) for (name,), rows in cells.items()}
    with tempfile.TemporaryDirectory() as work:
        given = Path(work, "blanked.csv")
        out = Path(work, "filled.csv")
        blanks = (pl.when(~flags).then(name) for name, flags in hidden.items())
        table.with_columns(blanks).write_csv(given)
        command = [sys.executable, "-m", "veritrait", "impute", given, "--out", out]
        timing = measure(command + sys.argv[1:])
        filled = pl.read_csv(out, null_values="NA", infer_schema_length=None)
    pairs = [(table[name].filter(rows), filled[name].filter(rows)) for name, rows in hidden.items()]
    pairs = [pair for pair in pairs if len(pair[0]) >= LEAST_CELLS and pair[0].n_unique() > 1]
    r2 = [np.corrcoef(*pair)[0, 1] ** 2 if pair[1].n_unique() > 1 else 0 for pair in pairs]
    print(
        f"{cpu()}: mean r2 {np.mean(r2):.4f} over {len(r2)} columns, {timing.seconds:.1f} s, "
        f"{timing.mebibytes:.0f} MiB"
    )

    binary = [pair for pair in pairs if set(pair[0]) == {0, 1}]
    actual, predicted = np.hstack(binary)
    bins = np.minimum(predicted * 10, 9).astype(int)
    error = np.abs(np.bincount(bins, actual - predicted)).sum() / len(actual)
    print(f"Expected calibration error of {len(actual):,} binary cells, in 10 bins: {error:.4f}")


if __name__ == "__main__":
    main()
