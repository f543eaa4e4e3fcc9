"""Families and admixed people, simulated in plain NumPy."""

import numpy as np
import polars as pl
import veritrait as vt
from oracles import LEAST_NULL_VARIANTS

CHROMOSOMES = 10


def families(rng, count, children, variants, fst=0.0):
    """Sibships with unlinked variants. Returns the calls, each person's family, and ancestry."""
    base = rng.uniform(0.1, 0.9, variants)
    apart = np.sqrt(fst * base * (1 - base)) * rng.normal(size=variants)
    ancestry = rng.beta(0.5, 0.5, count)
    frequencies = (base + np.outer(2 * ancestry - 1, apart)).clip(0.01, 0.99).astype(np.float32)
    calls = np.zeros((count, children, variants), np.int8)
    for _ in range(2):
        haplotypes = rng.random((2, count, 1, variants), np.float32) < frequencies[:, None]
        calls += np.where(rng.random(calls.shape, np.float32) < 0.5, *haplotypes)
    family = np.repeat(np.arange(count), children)
    return calls.reshape(-1, variants), family, ancestry[family]


def as_genotypes(calls):
    places = np.arange(calls.shape[1])
    variants = {"CHR": places * CHROMOSOMES // len(places) + 1, "BP": (places + 1) * 100_000}
    return vt.from_array(calls, variants=pl.DataFrame(variants))


def polygenic(rng, calls, causal):
    """A genetic value of variance 1."""
    value = calls[:, causal].astype(float) @ rng.normal(size=len(causal))
    return (value - value.mean()) / value.std()


def partly_labelled(rng, calls, family, ancestry):
    """A target, a table of it with gaps and of a downstream biomarker, and each one's variants.

    Families share an environment and tend to be measured together, and one ancestry more often.
    """
    size = len(calls)
    chosen = rng.permutation(calls.shape[1])[: 40 + LEAST_NULL_VARIANTS]
    causal, biomarker_variants = np.split(chosen, [40])
    home, recruitment = rng.normal(size=(2, family[-1] + 1))[:, family]
    target = 0.6 * polygenic(rng, calls, causal) + 0.4 * home + ancestry
    target += 0.6 * rng.normal(size=size)
    biomarker = 0.6 * target + 0.6 * polygenic(rng, calls, biomarker_variants)
    biomarker += 0.4 * rng.normal(size=size)
    labelled = rng.logistic(size=size) < recruitment + ancestry - 1.3
    table = np.column_stack([np.where(labelled, target, np.nan), biomarker])
    return target, table, causal, biomarker_variants
