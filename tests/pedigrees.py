"""Families and admixed people, simulated in plain NumPy."""

import numpy as np
import polars as pl
import veritrait as vt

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
    causal, own = np.split(rng.permutation(calls.shape[1])[:340], [40])
    shared, recruited = rng.normal(size=(2, family[-1] + 1))[:, family]
    y = (
        0.6 * polygenic(rng, calls, causal)
        + 0.4 * shared
        + ancestry
        + 0.6 * rng.normal(size=len(calls))
    )
    b = 0.6 * y + 0.6 * polygenic(rng, calls, own) + 0.4 * rng.normal(size=len(y))
    labelled = rng.logistic(size=len(y)) < recruited + ancestry - 1.3
    return y, np.column_stack([np.where(labelled, y, np.nan), b]), causal, own
