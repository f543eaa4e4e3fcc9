"""A quick test for relatives or mixed ancestry that needs no trait."""

import numpy as np

from veritrait.association.design import residualise
from veritrait.io.selection import Selection
from veritrait.io.types import Flags, Floats

VARIANTS = 400
SAMPLES = 50_000
DISTANT = 10_000_000
LEAST_PAIRS = 500


def distant_ld(selection: Selection, among: Flags, covariates: dict[str, Floats]) -> float | None:
    """The mean of n r2 between variants too far apart to be linked, after covariates.

    It is 1 in unrelated people of one ancestry, however polygenic their traits, and rises with
    the variance of their kinship. None if there are too few such pairs to tell.
    """
    segments = [segment for segment in selection.segments if segment.inheritance == "diploid"]
    total, people = sum(len(segment.variants) for segment in segments), np.flatnonzero(among)
    used = people[:: -(-len(people) // SAMPLES)]
    columns, chromosomes, positions = [], [], []
    for segment in segments:
        count = min(len(segment.variants), -(-VARIANTS * len(segment.variants) // total))
        chosen = segment.variants[np.linspace(0, len(segment.variants) - 1, count).astype(int)]
        in_file = np.full(len(among), -1)
        in_file[segment.people] = np.arange(len(segment.people))
        for some in np.array_split(chosen, -(-count // 32)):
            dosages = segment.part.source.read(some, selection.record.threads)
            columns.append(np.where(in_file[used] < 0, np.nan, dosages[:, in_file[used]]))
        chromosomes += segment.part.variants["CHR"][chosen].to_list()
        positions += segment.part.variants["BP"][chosen].to_list()
    if not columns:
        return None
    dosages = np.concatenate(columns)
    means = np.nansum(dosages, axis=1) / (~np.isnan(dosages)).sum(axis=1).clip(1)
    adjusted = residualise(
        np.nan_to_num(dosages - means[:, None]).T, [x[used] for x in covariates.values()]
    )
    lengths = np.linalg.norm(adjusted, axis=0)
    common = lengths**2 > 0.02 * len(used)
    r2 = (adjusted.T @ adjusted / np.outer(lengths, lengths).clip(1e-12)) ** 2
    apart = np.abs(np.subtract.outer(positions, positions)) > min(DISTANT, np.ptp(positions) / 3)
    pairs = (np.not_equal.outer(chromosomes, chromosomes) | apart) & np.outer(common, common)
    if pairs.sum() < 2 * LEAST_PAIRS:
        return None
    # The excess over 1 grows in proportion to the number of people.
    excess = float(r2[pairs].mean()) * (len(used) - len(covariates) - 1) - 1
    return 1 + excess * len(people) / len(used)
