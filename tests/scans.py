"""A small cohort with every kind of trait, and ways to compare the outputs of its scans."""

import json
import time

import numpy as np
import veritrait as vt

MODEL = {
    "samples": 3000,
    "genotypes": {
        "variants": 2000,
        "maf": [0.001, 0.5],
        "spectrum": "neutral",
        "ld": True,
        "chromosomes": 5,
        "missing": 0.01,
    },
    "variant_sets": {"causal": 10, "huge": 1},
    "traits": {
        "PC": {"role": "covariate", "copies": 3},
        "y": {"variants": ["causal"], "heritability": 0.3},
        "extreme": {"variants": ["huge"], "heritability": 0.8},
        "case": {"variants": ["causal"], "heritability": 0.3, "prevalence": 0.1},
    },
    "missing": [{"traits": ["y"], "share": 0.2}],
}


def scan(prefix, **options):
    options = {"covar": f"{prefix}.covar.tsv", "filters": vt.Filters(maf=0.02)} | options
    return vt.scan(prefix, f"{prefix}.pheno.tsv", **options)


def tables(folder):
    """Every output but the records and the shards."""
    return {path.name: path.read_bytes() for path in _merged(folder) if path.suffix != ".json"}


def counts(folder):
    (path,) = (path for path in _merged(folder) if path.suffix == ".json")
    record = json.loads(path.read_text())
    return record["counts"], record["dropped"]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def scan_flags(prefix):
    tables = ["--pheno", f"{prefix}.pheno.tsv", "--covar", f"{prefix}.covar.tsv"]
    return ["scan", "--bfile", prefix, *tables]


def _merged(folder):
    return [path for path in folder.iterdir() if ".shard" not in path.name]


def noise(genotypes, path):
    """A phenotype file for these samples."""
    ids = genotypes.samples.select("IID")
    table = ids.with_columns(y=np.random.default_rng(0).normal(size=len(ids)))
    table.write_csv(path, separator="\t")
    return path
