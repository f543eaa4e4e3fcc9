"""A small cohort with every kind of trait, and ways to compare the outputs of its scans."""

import json
import time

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
    paths = (x for x in folder.iterdir() if x.suffix != ".json" and ".shard" not in x.name)
    return {path.name: path.read_bytes() for path in paths}


def counts(folder):
    (record,) = (x for x in folder.glob("*.json") if ".shard" not in x.name)
    return [json.loads(record.read_text())[key] for key in ("counts", "dropped")]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def scan_flags(prefix):
    tables = ["--pheno", f"{prefix}.pheno.tsv", "--covar", f"{prefix}.covar.tsv"]
    return ["scan", "--bfile", prefix, *tables]
