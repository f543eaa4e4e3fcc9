"""`finemap`. As a script, with tests/ on the path, this remakes the answers of R."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from linked import as_genotypes, linked_calls, trait_of
from oracles import read
from scipy.stats import binom, multivariate_normal
from veritrait.dataset.panel import Panel
from veritrait.dataset.selection import Selection
from veritrait.loci import correlations
from veritrait.loci.coloc import BOTH_TRAITS, ONE_TRAIT, colocalise
from veritrait.loci.correlations import Correlations, Reference
from veritrait.loci.susie import Effect
from veritrait.runtime.resources import Resources

SUSIER = Path(__file__).with_name("susier")
WHOLE = vt.Filters(chr="1", from_bp=1, to_bp=10**9)
CASES = [
    ({40: 8}, {40: 7}),
    ({40: 8}, {44: 7}),
    ({20: 9, 100: -7}, {100: 8, 60: 6}),
    ({50: 22, 68: -18}, {68: 9}),
    ({10: 20, 70: 6, 75: 6, 130: 5}, {72: 7, 12: 15}),
    ({90: 7.5}, {97: 7}),
]
"""Two traits' causal variants, with the z of each."""
TOO_WEAK = 5
"""The case whose only set is impure."""


def case(number):
    """The legacy generator's numbers never change."""
    random = np.random.RandomState(number)
    calls = linked_calls(random, 2000, 150, 0.997)
    genotypes = as_genotypes(calls)
    return calls, genotypes, [vt.scan(genotypes, trait_of(random, calls, x)) for x in CASES[number]]


def sets_of(table):
    return {frozenset(members["SNP"]) for members in table.partition_by("SET")}


@pytest.mark.parametrize("number", range(len(CASES)))
def test_sets_and_colocalisation_agree_with_susier_and_coloc(number):
    _, genotypes, (first, second) = case(number)
    ours = vt.finemap(genotypes, first, with_=second, filters=WHOLE)
    theirs = read(SUSIER / "answers.tsv").filter(CASE=number)
    assert sets_of(ours) == sets_of(theirs)
    assert ours.is_empty() == (number == TOO_WEAK)
    ours, theirs = (table.sort("SNP", "PURITY") for table in (ours, theirs))
    for name in ("PIP", "PURITY", "PP_H3", "PP_H4"):
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-3, err_msg=name)
    likely = theirs["PP_H4"] > 1e-3
    assert ours["WITH_SNP"].filter(likely).equals(theirs["WITH_SNP"].filter(likely))
    assert (ours["STATUS"] == ".").all()


def correlations_of(genotypes, design, people=None, threads=1):
    selection = Selection(genotypes, vt.Filters(), Resources(threads))
    people = np.arange(len(design)) if people is None else people
    return Correlations(Reference.of(selection, people, design), Panel(selection).variants)


@pytest.mark.parametrize(("dosages", "tolerance"), [(False, 1e-5), (True, 2e-3)])
@pytest.mark.parametrize("step", [1, 3])
def test_ld_is_that_of_the_residuals(dosages, tolerance, step, monkeypatch):
    rng = np.random.default_rng(1)
    calls = linked_calls(rng, 9001, 70).astype(float)
    if dosages:
        calls = (calls + rng.normal(0, 0.2, calls.shape)).clip(0, 2)
        calls[rng.random(calls.shape) < 0.05] = np.nan
    calls[:, 5] = 1
    people = rng.permutation(9001)[:8500] if dosages else np.arange(9001)
    design = np.column_stack([np.ones(9001), np.nan_to_num(calls[:, 9]) + rng.normal(size=9001)])
    monkeypatch.setattr(correlations, "MOST_GENOTYPES", 70 * 9001 // step + 70)
    ld = correlations_of(as_genotypes(calls), design[people], people)
    held, design = calls[people[::step]], design[people[::step]]
    held = np.nan_to_num(held - np.nanmean(held, axis=0))
    left = held - design @ np.linalg.lstsq(design, held)[0]
    left /= np.linalg.norm(left, axis=0).clip(1e-6)
    assert np.flatnonzero(~ld.varies).tolist() == [5]
    np.testing.assert_allclose(ld.among(np.arange(70)), left.T @ left, atol=tolerance)
    np.testing.assert_allclose(ld.with_variant(9), left.T @ left[:, 9], atol=tolerance)
    effects = rng.normal(size=70) / 8
    np.testing.assert_allclose(ld.times(effects), left.T @ left @ effects, atol=tolerance)


def test_correlated_errors_give_the_posterior_of_the_full_likelihood():
    rng = np.random.default_rng(2)
    calls = linked_calls(rng, 500, 6, 0.99)
    r = np.corrcoef(calls.T)
    errors = np.kron([[1, 0.6], [0.6, 1]], r)
    z = rng.multivariate_normal(np.concatenate([5 * r[2], 4.5 * r[3]]), errors)

    def likelihood(first, second):
        """`None` is no effect."""
        covariance = errors.copy()
        for half, at, variance in [(slice(6), first, 25), (slice(6, 12), second, 20)]:
            covariance[half, half] += 0 if at is None else variance * np.outer(r[at], r[at])
        return multivariate_normal.pdf(z, cov=covariance)

    expected = np.array(
        [
            likelihood(None, None),
            ONE_TRAIT * sum(likelihood(i, None) for i in range(6)),
            ONE_TRAIT * sum(likelihood(None, j) for j in range(6)),
            ONE_TRAIT**2 * sum(likelihood(i, j) for i in range(6) for j in range(6) if i != j),
            BOTH_TRAITS * sum(likelihood(i, i) for i in range(6)),
        ]
    )
    ld = correlations_of(as_genotypes(calls), np.ones((500, 1)))
    found = colocalise(Effect(z[:6], 25), Effect(z[6:], 20), ld, 0.6)
    np.testing.assert_allclose(found, expected / expected.sum(), rtol=1e-3)


@pytest.mark.parametrize("spacing", [1000, 10**6])
def test_sets_cover_the_causal_variant_however_long_the_ld(spacing):
    rng = np.random.default_rng(3)
    calls = linked_calls(rng, 1500, 60, 0.99)
    genotypes = as_genotypes(calls, spacing)
    causal = rng.integers(60, size=20)
    traits = np.column_stack([trait_of(rng, calls, {at: 9}) for at in causal])
    scans = vt.scan(genotypes, traits).partition_by("TRAIT")
    sets = [vt.finemap(genotypes, scan) for scan in scans]
    hits = [f"v{at}" in table["SNP"] for at, table in zip(causal, sets, strict=True)]
    assert sum(hits) >= binom.ppf(0.001, 20, 0.95)
    assert sum(table["SET"].n_unique() for table in sets) <= 20 + binom.isf(0.001, 20, 0.02)


def test_swapped_alleles_and_other_dialects_change_nothing(tmp_path):
    _, genotypes, (stats, _) = case(2)
    swap = pl.int_range(pl.len()) % 3 == 0
    other = stats.reverse().select(
        MarkerName="SNP",
        Allele1=pl.when(swap).then("A2").otherwise("A1").str.to_lowercase(),
        Allele2=pl.when(swap).then("A1").otherwise("A2").str.to_lowercase(),
        Effect=pl.when(swap).then(-pl.col("BETA")).otherwise("BETA"),
        StdErr="SE",
        N="N",
    )
    other.write_csv(tmp_path / "metal.txt", separator="\t")
    ours, expected = (vt.finemap(genotypes, x) for x in (tmp_path / "metal.txt", stats))
    assert ours["SNP"].equals(expected["SNP"])
    np.testing.assert_allclose(ours["PIP", "BETA"], expected["PIP", "BETA"], rtol=1e-6)


@pytest.mark.parametrize(("factor", "listed"), [(-1, "reversed"), (2.2, "left_out")])
def test_a_variant_that_does_not_fit_makes_no_signal(factor, listed, tmp_path):
    _, genotypes, (stats, _) = case(4)
    clean = vt.finemap(genotypes, stats)
    wrong = pl.when(SNP="v15").then(factor).otherwise(1)
    stats = stats.drop("P", "LOG10P").with_columns(pl.col("BETA") * wrong)
    with pytest.warns(vt.InputWarning, match="do not fit the panel's LD"):
        found = vt.finemap(genotypes, stats, out=tmp_path / "sets")
    assert sets_of(found) == sets_of(clean)
    assert set(found["STATUS"]) == {"mended"}
    (locus,) = json.loads((tmp_path / "sets.json").read_text())["results"]["loci"]
    assert locus[listed] == ["v15"]


def test_another_populations_ld_gives_one_set_and_a_warning():
    calls, _, (stats, _) = case(4)
    shuffled = as_genotypes(calls[:, np.random.default_rng(0).permutation(150)])
    with pytest.warns(vt.InputWarning, match="only the strongest signal"):
        found = vt.finemap(shuffled, stats)
    assert found.select("SNP", "STATUS").rows() == [("v10", "ld_mismatch")]


def test_a_lead_that_the_panel_lacks_is_flagged():
    _, genotypes, (stats, _) = case(0)
    lead = stats["SNP"][stats["LOG10P"].arg_max()]
    with pytest.warns(vt.InputWarning, match="may be the cause"):
        found = vt.finemap(genotypes, stats, filters=vt.Filters(exclude=[lead]))
    assert set(found["STATUS"]) == {"lead_not_in_panel"}


def test_covariates_keep_ancestry_out_of_the_ld():
    rng = np.random.default_rng(4)
    calls = linked_calls(rng, 4000, 80, 0.9)
    group = np.arange(4000) % 2
    calls[group == 1] = 2 - calls[group == 1]
    trait = trait_of(rng, calls, {30: 40}) + group
    genotypes = as_genotypes(calls)
    stats = vt.scan(genotypes, trait, covar=1.0 * group)
    found = vt.finemap(genotypes, stats, covar=1.0 * group)
    assert found.select("SNP", "STATUS").rows() == [("v30", ".")]


def test_the_command_writes_sets_with_genes_and_a_second_trait(mice, cli, tmp_path):
    flags = ["--bfile", mice, "--chr", 1]
    traits = ["--pheno", f"{mice}.pheno.tsv", "--pheno-name", "Biochem.HDL"]
    cli("scan", *flags, *traits, "--out", tmp_path / "s")
    stats = tmp_path / "s.Biochem.HDL.tsv"
    (tmp_path / "genes.bed").write_text("chr1\t0\t500000000\tVast\n")
    flags += ["--stats", stats, "--genes", tmp_path / "genes.bed", "--out", tmp_path / "sets.tsv"]
    assert "0 credible sets" in cli("finemap", *flags, "--clump-p1", 0)
    assert read(tmp_path / "sets.tsv").is_empty()
    cli("finemap", *flags, "--with", stats, "--clump-p1", 0.01)
    sets = read(tmp_path / "sets.tsv")
    assert sets.columns[:8] == ["LOCUS", "SET", "CHR", "BP", "SNP", "PIP", "BETA", "LOG10P"]
    assert set(sets["GENE"]) == {"Vast"}
    assert sets["WITH_BETA"].equals(sets["BETA"], check_names=False)
    assert (sets["PP_H4"] > sets["PP_H3"]).all()


def test_statistics_without_signs_are_refused():
    _, genotypes, (stats, _) = case(0)
    with pytest.raises(vt.InputError, match="sign of each effect"):
        vt.finemap(genotypes, stats.select("SNP", "A1", "A2", "P"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for number in range(len(CASES)):
            calls, _, scans = case(number)
            Path(folder, str(number)).mkdir()
            np.savetxt(f"{folder}/{number}/calls", calls, "%d")
            np.savetxt(f"{folder}/{number}/z", np.array([x["BETA"] / x["SE"] for x in scans]).T)
        subprocess.run(
            ["Rscript", SUSIER / "answers.R", folder, SUSIER / "answers.tsv"], check=True
        )
