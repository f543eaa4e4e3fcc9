"""A study's loci are independent signals, at any range of LD."""

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from crosses import inbred_lines

CHROMOSOMES = 10


def unlinked(rng, people, count):
    return rng.binomial(2, rng.uniform(0.2, 0.5, count), (people, count)).astype(float)


def tags(rng, alleles, count, r):
    """Variants that each copy a haplotype's allele with the chance `r`."""
    shape = (*alleles.shape, count)
    copied = np.where(rng.random(shape) < r, alleles[..., None], rng.random(shape) < alleles.mean())
    return copied.sum(axis=0).astype(float)


def study(rng, g, y, proxy, labelled=0.5, chromosomes=CHROMOSOMES, **options):
    """Variants are 1 Mb apart, so that each significant one is a clump of its own."""
    people, count = g.shape
    ids = [f"p{at}" for at in range(people)]
    names = (np.arange(count) * chromosomes // count + 1).astype(str)
    variants = pl.DataFrame({"CHR": names, "BP": 1_000_000 * (np.arange(count) + 1)})
    variants = variants.with_columns(SNP=pl.int_range(count).cast(str), A1=pl.lit("A"))
    genotypes = vt.from_array(g, samples=ids, variants=variants.with_columns(A2=pl.lit("G")))
    y = np.where(rng.random(people) < labelled, y, np.nan)
    table = pl.DataFrame({"IID": ids, "Y": y, "S": proxy}, nan_to_null=True)
    options = {"mixed": False, "filters": vt.Filters(hwe=0, min_info=0)} | options
    return vt.run(genotypes, table, "Y", proxy="S", threads=1, **options)


def places(table):
    return sorted(table["SNP"].cast(int))


def noisy(rng, values, sd=1):
    return values + rng.normal(0, sd, len(values))


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("binary", [False, True])
def test_one_very_strong_signal_with_distant_tags_is_one_locus(binary, missing):
    rng = np.random.default_rng(0)
    g = unlinked(rng, 12_000, 400)
    alleles = rng.random((2, len(g))) < 0.1
    g[:, 0] = alleles.sum(axis=0)
    g[:, 1:30] = tags(rng, alleles, 29, 0.6)
    liability = noisy(rng, 1.5 * g[:, 0])
    g[rng.random(g.shape) < missing] = np.nan
    found = study(rng, g, 1.0 * (liability > 1.8) if binary else liability, noisy(rng, liability))
    assert len(found.clumps["corrected"]) == 30
    assert found.loci.select("SNP", "VERDICT", "CLUMPS").rows() == [("0", "confirmed", 30)]
    assert found.loci.select("START", "END").row(0) == (1_000_000, 30_000_000)
    assert all(places(signals) == [0] for signals in found.signals.values())
    assert "finds 1 locus for Y, against 1 in" in found.summary[0]


def test_two_signals_in_ld_stay_two_and_a_stronger_tag_of_both_goes():
    rng = np.random.default_rng(0)
    g = unlinked(rng, 12_000, 400)
    alleles = rng.random((2, len(g))) < 0.3
    g[:, 0] = alleles.sum(axis=0)
    g[:, 1:20] = tags(rng, alleles, 19, 0.4)
    g[:, 20] = np.clip(noisy(rng, (g[:, 0] + g[:, 1]) / 2, 0.2), 0, 2)
    y = noisy(rng, 0.5 * g[:, 0] + 0.5 * g[:, 1])
    found = study(rng, g, y, noisy(rng, y))
    assert found.corrected["LOG10P"].arg_max() == 20
    assert places(found.loci) == [0, 1] and found.verdicts()["confirmed"] == 2


def test_a_locus_of_the_proxy_does_not_borrow_a_linked_locus_of_the_target():
    rng = np.random.default_rng(0)
    g = unlinked(rng, 12_000, 400)
    alleles = rng.random((2, len(g))) < 0.3
    g[:, 0] = alleles.sum(axis=0)
    g[:, 1:2] = tags(rng, alleles, 1, 0.4)
    y = noisy(rng, 0.5 * g[:, 0])
    found = study(rng, g, y, noisy(rng, y + 0.8 * g[:, 1]))
    assert found.loci["P"].max() < 5e-8
    assert found.loci.select("SNP", "VERDICT").rows() == [
        ("0", "confirmed"),
        ("1", "proxy-specific"),
    ]


def test_chance_ld_in_a_small_cohort_merges_nothing():
    rng = np.random.default_rng(0)
    g = unlinked(rng, 500, 400)
    y = noisy(rng, g[:, :8].sum(axis=1), 0.5)
    found = study(rng, g, y, noisy(rng, y), labelled=0.8)
    assert len(found.loci) >= 6
    for name, signals in found.signals.items():
        assert places(signals) == places(found.clumps[name])


def test_inbred_families_with_missing_calls_give_a_locus_for_each_causal_variant():
    rng = np.random.default_rng(0)
    family = np.arange(1200) % 8
    g = 1.0 * inbred_lines(rng, 1200, CHROMOSOMES, 30, 8)
    within = np.mean([g[family == at].var(axis=0) for at in range(8)], axis=0)
    causal = [start + int(within[start : start + 6].argmax()) for start in (0, 24, 42)]
    y = noisy(rng, g[:, causal] @ [0.8, 0.6, 1.2] + rng.normal(size=8)[family])
    g[rng.random(g.shape) < 0.2] = np.nan
    found = study(rng, g, y, noisy(rng, y), labelled=0.8, mixed=True)
    assert len(found.clumps["corrected"]) > 15
    assert places(found.loci) == causal


def test_a_hit_of_any_scan_has_a_row_and_a_verdict():
    rng = np.random.default_rng(0)
    g = unlinked(rng, 6000, 400)
    y = noisy(rng, g[:, ::2] @ rng.normal(0, 0.15, 200))
    found = study(rng, g, y, noisy(rng, y, 2), clumping=vt.Clumping(p1=1e-4))
    assert set(found.loci["FOUND_BY"]) == {"proxy", "corrected", "observed", "filled"}
    for name, clumps in found.clumps.items():
        assert places(clumps) == places(found.loci.filter(pl.col("SCANS").str.contains(name)))
    strong = found.loci.filter(pl.min_horizontal("P", 10 ** -pl.col("OBSERVED_LOG10P")) < 5e-8)
    assert set(strong["VERDICT"]) == {"confirmed"}


def test_a_locus_of_the_proxy_keeps_its_test_and_the_corrected_lead():
    rng = np.random.default_rng(0)
    g = unlinked(rng, 12_000, 400)
    alleles = rng.random((2, len(g))) < 0.3
    g[:, 0] = alleles.sum(axis=0)
    g[:, 1:2] = tags(rng, alleles, 1, 0.8)
    # Noise at right angles to both variants fixes the target's z: about 6.2 and 5.
    labelled = rng.random(len(g)) < 0.5
    design = np.column_stack([np.ones(len(g)), g[:, :2]]) * labelled[:, None]
    noise = rng.normal(size=len(g))
    y = 0.125 * g[:, 0] + noise - design @ np.linalg.lstsq(design, noise)[0]
    found = study(rng, g, np.where(labelled, y, np.nan), noisy(rng, 0.3 * g[:, 1]), labelled=1)
    assert found.corrected["P"][1] > 5e-8 > found.corrected["P"][0]
    (locus,) = found.loci.to_dicts()
    assert (locus["SNP"], locus["FOUND_BY"], locus["FOUND_AT"]) == ("0", "proxy", "1")
    assert locus["REASON"] == "genome-wide significant" and locus["SELECTIVE_P"] < 1e-4


def test_the_false_discovery_rate_is_the_users(tmp_path):
    def run(**options):
        rng = np.random.default_rng(0)
        g = unlinked(rng, 8000, 400)
        y = noisy(rng, g[:, ::10] @ np.full(40, 0.15))
        return study(rng, g, y, noisy(rng, y), labelled=0.03, **options)

    strict = run(fdr=0.001, out=tmp_path)
    assert strict.verdicts()["confirmed"] < run().verdicts()["confirmed"]
    page = (tmp_path / "report.html").read_text()
    assert page.count("discovery rate of 0.1%") == 3 and "rate of 5%" not in page
    with pytest.raises(vt.InputError, match="--fdr is 5"):
        run(fdr=5)


def test_a_tag_that_nobody_can_test_beside_the_leads_is_no_further_locus():
    rng = np.random.default_rng(0)
    g = unlinked(rng, 6000, 400)
    alleles = rng.random((2, len(g))) < 0.3
    g[:, :2] = alleles.sum(axis=0)[:, None]
    g[:, 2:10] = tags(rng, alleles, 8, 0.5)
    y = noisy(rng, g[:, 0])
    # Two arrays, with one copy of the causal variant on each.
    g[:3000, 0] = g[3000:, 1] = np.nan
    assert places(study(rng, g, y, noisy(rng, y)).loci) == [0, 1]


def test_a_proxy_that_is_set_aside_leaves_the_observed_signals_and_no_specific_ones():
    rng = np.random.default_rng(0)
    g = unlinked(rng, 6000, 400)
    alleles = rng.random((2, len(g))) < 0.3
    g[:, :20] = tags(rng, alleles, 20, 0.6)
    y = noisy(rng, 0.8 * alleles.sum(axis=0))
    y[3000:] = np.nan
    # It was fitted to the labelled, and has variants of its own in the rest.
    proxy = np.where(np.isnan(y), noisy(rng, g[:, 100:110].sum(axis=1) / 2), y)
    found = study(rng, g, y, proxy, labelled=1)
    foreign = found.loci.filter(CHR="3")
    assert set(foreign["REASON"]) == {"the proxy was set aside"}
    assert found.signals["corrected"]["SNP"].equals(found.signals["observed"]["SNP"])
    assert found.verdicts()["proxy-specific"] == 0
