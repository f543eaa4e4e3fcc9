"""Simulated genotypes, in memory and on disk."""

from itertools import pairwise

import numpy as np
import pytest
import veritrait as vt
from bed_reader import open_bed
from scipy.stats import kstest
from veritrait.simulation.causal_model import PRESETS


@pytest.mark.parametrize("preset", [path.stem for path in PRESETS.iterdir()])
def test_a_preset_is_the_same_at_any_thread_count_and_on_disk(preset, tmp_path):
    for threads in (1, 3):
        cohort = vt.simulate(
            preset, samples=1003, variants=500, threads=threads, out=tmp_path / f"{threads}/c"
        )
    for path in (tmp_path / "1").glob("c.*[!n]"):
        assert path.read_bytes() == (tmp_path / "3" / path.name).read_bytes()
    with open_bed(tmp_path / "1/c.bed") as bed:
        np.testing.assert_array_equal(bed.read(), cohort.genotypes.read())
    assert not np.array_equal(
        vt.simulate(preset, samples=1003, variants=500, seed=1).genotypes.read(),
        cohort.genotypes.read(),
    )


def test_the_null_preset_is_null():
    cohort = vt.simulate("null", samples=20_000, variants=5000)
    results = vt.scan(cohort.genotypes, cohort.phenotypes, filters=vt.Filters(hwe=1e-7))
    assert len(results) == 5000
    assert cohort.truth.effects.is_empty()
    assert kstest(results["P"], "uniform").pvalue > 1e-3
    assert kstest(results["EAF"], "uniform", (0.05, 0.45)).pvalue > 1e-3
    r = np.corrcoef(cohort.genotypes.read(range(200)).T)[np.triu_indices(200, 1)]
    assert kstest(r * 20_000**0.5, "norm").pvalue > 1e-3


def decay(genotypes, edges):
    """Mean r2 above chance between common variants, in bins of distance."""
    calls = genotypes.read(range(2500))
    positions = genotypes.variants["BP"].to_numpy()[:2500]
    common = np.abs(calls.mean(axis=0) - 1) < 0.9
    r2 = np.corrcoef(calls[:, common].T) ** 2 - 1 / len(calls)
    distances = positions[common][None] - positions[common][:, None]
    return np.array(
        [r2[(distances > low) & (distances <= high)].mean() for low, high in pairwise(edges)]
    )


def test_ld_decays_like_that_of_europeans(data):
    edges = [0, 10_000, 30_000, 100_000, 250_000]
    model = {
        "samples": 2000,
        "genotypes": {"variants": 2500, "maf": [0.05, 0.5], "ld": True, "chromosomes": 1},
    }
    simulated = vt.simulate(model | {"traits": {"y": {}}}).genotypes
    real = vt.GenotypeFiles(bfile=data / "1kg_chr22/1000G_eur_chr22").open()
    ratios = decay(simulated, edges) / decay(real, edges)
    assert (np.abs(np.log2(ratios)) < 1).all(), ratios
    assert decay(simulated, [1_000_000, 10**9])[0] == pytest.approx(0, abs=1e-4)


def test_a_scan_can_make_the_genotypes_as_it_goes(cli, tmp_path):
    for name, flags in [("stored", []), ("made", ["--no-bed"])]:
        prefix = tmp_path / name
        cli("simulate", "biobank", "--samples", 500, "--variants", 300, *flags, "--out", prefix)
        cli("scan", "--bfile", prefix, "--pheno", f"{prefix}.pheno.tsv", "--out", prefix)
    assert not (tmp_path / "made.bed").exists()
    expected = (tmp_path / "stored.target.tsv").read_bytes()
    assert (tmp_path / "made.target.tsv").read_bytes() == expected
    with pytest.raises(vt.InputError, match="would be read in place"):
        vt.simulate("null", bed=False, out=tmp_path / "stored")
