"""Eighty people, for tests of the tables that describe them."""

import numpy as np
import polars as pl
import veritrait as vt
from oracles import random_calls

RNG = np.random.default_rng(0)
SIZE = 80
IDS = [f"{at:03}" for at in range(SIZE)]
CALLS = random_calls(RNG, SIZE, 3)
GENOTYPES = vt.from_array(CALLS, samples=IDS)
Y = RNG.normal(5, 1, SIZE).round(4)
AGE = RNG.integers(40, 70, SIZE)


def scan(table, **options):
    return vt.scan(GENOTYPES, table, **{"pheno_name": "y", "covar_name": "age"} | options)


def table_of(values):
    return pl.DataFrame({"IID": IDS, "y": values, "age": AGE})
