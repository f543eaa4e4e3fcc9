"""Causes that share their variants, such as several lipids, tested together.

No one of them explains the target's effects at its own loci, because the others act there too.
Together they do, as in multivariable Mendelian randomisation, and still not at the target's loci.
"""

import numpy as np

from veritrait.aliases import Floats

TOGETHER = 0.9
"""The share of the target's signal that they must explain: more than one cause need, as several
traits that only share a cause with the target can average their own variants away."""
PARTNER_CHI2 = 10.0
"""A partner's mean chi2 at the biomarker's loci."""
LOCI_PER_TRAIT = 5
OWN_Z = 3.0


def partners(z: Floats, trait: int, allowed: list[int]) -> list[int]:
    """`z` is loci by traits, at the loci of `trait`. The strongest come first."""
    strengths = (z**2).mean(axis=0)
    others = [at for at in allowed if at != trait and strengths[at] > PARTNER_CHI2]
    return sorted(others, key=lambda at: -strengths[at])[: max(len(z) // LOCI_PER_TRAIT - 1, 0)]


def fit_jointly(z: Floats, noise: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """For each row of `counts`: the share of the first trait's signal that the others explain,
    and the second trait's slope. `noise` is the correlation of the traits' errors."""
    moments = np.einsum("ri,ij,ik->rjk", counts, z, z, optimize=True) - len(z) * noise
    values, vectors = np.linalg.eigh(moments[:, 1:, 1:])
    # Where there is too little signal, noise must not pass for a fit.
    least = 3 * np.sqrt(2 * len(z))
    along = np.einsum("rjk,rj->rk", vectors, moments[:, 1:, 0])
    slopes = along / values.clip(least)
    shares = (along * slopes).sum(axis=1) / moments[:, 0, 0].clip(least)
    return shares.clip(0, 1), (vectors[:, 0] * slopes).sum(axis=1)
