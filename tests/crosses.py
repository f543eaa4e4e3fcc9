"""Crosses of inbred lines, and the textbook mixed model, in plain NumPy."""

import numpy as np
import polars as pl
import veritrait as vt
from scipy.optimize import minimize_scalar


def gametes(rng, count, chromosomes, markers):
    """Which parent each marker comes from, along chromosomes of one morgan."""
    switches = rng.random((count, chromosomes, markers)) < 1 / markers
    switches[:, :, 0] = rng.random((count, chromosomes)) < 0.5
    return (switches.cumsum(axis=2) % 2).reshape(count, -1).astype(np.int8)


def f2(rng, count, chromosomes, markers):
    return gametes(rng, count, chromosomes, markers) + gametes(rng, count, chromosomes, markers)


def inbred_lines(rng, count, chromosomes, markers, families):
    """Doubled haploids from crosses of one parent with several others."""
    differs = rng.random((families, chromosomes * markers)) < 0.6
    return 2 * gametes(rng, count, chromosomes, markers) * differs[np.arange(count) % families]


def with_gaps(rng, calls, share):
    """Each variant loses up to twice the `share` of its calls."""
    lost = rng.random(calls.shape) < rng.uniform(0, 2 * share, calls.shape[1])
    return np.where(lost, -1, calls).astype(np.int8)


def variants_of(calls, chromosomes):
    chromosome, place = np.divmod(np.arange(calls.shape[1]), calls.shape[1] // chromosomes)
    return pl.DataFrame({"CHR": chromosome + 1, "BP": (place + 1) * 1_000_000})


def on_chromosomes(calls, chromosomes):
    return vt.from_array(calls, variants=variants_of(calls, chromosomes))


def write_bed(calls, chromosomes, prefix):
    from bed_reader import to_bed

    variants = variants_of(calls, chromosomes)
    names = {"chromosome": variants["CHR"].to_list(), "bp_position": variants["BP"].to_list()}
    to_bed(f"{prefix}.bed", np.where(calls < 0, np.nan, calls), names)


def with_large_locus(rng, calls, effect):
    """A trait with a polygenic part and noise, each of variance 1, and an `effect` on the 6th."""
    polygenic = calls @ rng.normal(size=calls.shape[1])
    return polygenic / polygenic.std() + effect * calls[:, 5] + rng.normal(size=len(calls))


def textbook(calls, chromosomes, trait, covariates, variant):
    """BETA and SE by generalised least squares, at the variant's own REML variance ratio."""
    dosages = np.where(calls < 0, np.nan, calls)
    frequencies = np.nanmean(dosages, axis=0) / 2
    centred = np.nan_to_num(dosages - 2 * frequencies)
    chromosome = variants_of(calls, chromosomes)["CHR"].to_numpy()
    used = (chromosome != chromosome[variant]) & (np.abs(frequencies - 0.5) <= 0.49)
    known = ~np.isnan(trait)
    others = centred[known][:, used]
    kinship = others @ others.T / used.sum()
    tested = np.nan_to_num(dosages[known, variant] - np.nanmean(dosages[known, variant]))
    design = np.column_stack([tested, np.ones(known.sum()), *(x[known] for x in covariates)])
    freedom = known.sum() - design.shape[1]

    def fit(log_ratio):
        factor = np.linalg.cholesky(np.exp(log_ratio) * kinship + np.eye(known.sum()))
        whitened = np.linalg.solve(factor, np.column_stack([design, trait[known]]))
        x, y = whitened[:, :-1], whitened[:, -1]
        slopes, (squares,), *_ = np.linalg.lstsq(x, y)
        deviance = 2 * np.log(factor.diagonal()).sum() + np.linalg.slogdet(x.T @ x)[1]
        se = np.sqrt(squares / freedom * np.linalg.inv(x.T @ x)[0, 0])
        return deviance + freedom * np.log(squares), slopes[0], se

    best = minimize_scalar(lambda x: fit(x)[0], bounds=(-10, 10), options={"xatol": 0.01})
    return fit(best.x)[1:]
