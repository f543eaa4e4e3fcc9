"""One made-up study, and ways to write it down."""

from string import Template

import numpy as np
import polars as pl
from scipy.stats import norm


def study(count=40):
    """SNPs that are not A/T or C/G, with effects for ALT, of 3,000 cases and 7,000 controls."""
    rng = np.random.default_rng(0)
    alleles = rng.choice(["AC", "AG", "CT", "GT", "CA", "GA", "TC", "TG"], count)
    se = rng.uniform(0.01, 0.03, count)
    z = rng.normal(0, 4, count)
    return pl.DataFrame(
        {
            "CHR": "1",
            "BP": 1_000_000 * np.arange(1, count + 1),
            "SNP": [f"rs{at + 1}" for at in range(count)],
            "REF": [pair[0] for pair in alleles],
            "ALT": [pair[1] for pair in alleles],
            "EAF": rng.uniform(0.05, 0.95, count),
            "N": 10_000,
            "BETA": z * se,
            "SE": se,
            "Z": z,
            "P": 2 * norm.sf(np.abs(z)),
        }
    )


def plain(table):
    return table.rename({"ALT": "A1", "REF": "A2"})


def write(path, table, columns, *, above="", header=True):
    """`columns` is like "pos=$BP name=chr$CHR:$BP": each heading, and a template of its cells."""
    values = table.with_columns(
        OR=pl.col("BETA").exp(),
        LOW=(pl.col("BETA") - norm.isf(0.025) * pl.col("SE")).exp(),
        HIGH=(pl.col("BETA") + norm.isf(0.025) * pl.col("SE")).exp(),
        LP=-pl.col("P").log10(),
        LN=pl.col("P").log(),
        RAF=1 - pl.col("EAF"),
        MAF=0.5 - (pl.col("EAF") - 0.5).abs(),
        AC=2 * pl.col("N") * pl.col("EAF"),
        OR_SE=pl.col("BETA").exp() * pl.col("SE"),
        MINUS=-pl.col("BETA"),
    )
    headings, templates = zip(*(column.split("=", 1) for column in columns.split()), strict=True)
    row = Template("\t".join(templates))
    lines = ["\t".join(headings)] * header + [row.substitute(x) for x in values.to_dicts()]
    path.write_text(above + "\n".join(lines) + "\n")
    return path
