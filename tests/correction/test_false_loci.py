"""The central promise: no more than 5% of the confirmed loci are false."""

import veritrait as vt
from designs import model, run
from scipy.stats import binom

STATED_RATE = 0.05


def test_the_share_of_false_loci_among_the_confirmed_is_at_most_the_stated_one():
    design = model(samples=60_000, variants=800, target_variants=150, biomarker_variants=600)
    confirmed = 0
    false = 0
    tempting = 0
    for seed in range(16):
        trial = run(vt.simulate(design, seed=seed))
        null_loci = trial.among(trial.study.loci, "null")
        confirmed += len(trial.study.loci.filter(VERDICT="confirmed"))
        false += len(null_loci.filter(VERDICT="confirmed"))
        tempting += len(null_loci)
    allowed = binom.isf(0.001, confirmed, STATED_RATE)

    assert false <= allowed
    # The test can fail: most candidates are false, and twice the rate would pass the bound.
    assert tempting > confirmed
    assert binom.sf(allowed, confirmed, 2 * STATED_RATE) > 0.99
