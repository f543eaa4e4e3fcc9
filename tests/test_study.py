import json
import re

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import least_squares
from scipy.stats import false_discovery_control, kstest
from veritrait.loci.verdicts import benjamini_hochberg, selective_p

SAMPLES = 20_000
MODEL = {
    "samples": SAMPLES,
    "genotypes": {"variants": 600, "maf": [0.1, 0.5]},
    "variant_sets": {"causal": 40, "own": 200},
    "traits": {
        "Y": {"variants": ["causal"], "heritability": 0.3},
        "B": {"copies": 2, "parents": {"Y": 0.55}, "variants": ["own"], "heritability": 0.6},
    },
    "missing": [{"traits": ["Y"], "share": 0.8}],
}


@pytest.fixture(scope="module")
def cohort():
    return vt.simulate(MODEL)


def chi2(table, cohort, trait):
    """At the variants of `trait`, leaving out the target's unless it is the target."""
    effects = cohort.truth.effects
    chosen = set(effects.filter(TRAIT=trait)["SNP"])
    chosen -= set() if trait == "Y" else set(effects.filter(TRAIT="Y")["SNP"])
    return (
        table.filter(pl.col("SNP").is_in(chosen))
        .select((pl.col("BETA") / pl.col("SE")) ** 2)
        .to_series()
    )


def assert_null(values):
    """A chi2 with one degree of freedom has mean 1 and variance 2."""
    assert abs(values.mean() - 1) < 3.3 * np.sqrt(2 / len(values))


def test_the_corrected_scan_gains_power_and_ignores_the_biomarkers_variants(cohort):
    study = vt.run(cohort.genotypes, cohort.phenotypes, "Y")
    assert chi2(study.filled, cohort, "B1").mean() > 10
    assert_null(chi2(study.corrected, cohort, "B1"))
    gain = (chi2(study.corrected, cohort, "Y").mean() - 1) / (
        chi2(study.observed, cohort, "Y").mean() - 1
    )
    assert (
        gain == pytest.approx(study.gain.effective_n / study.gain.labelled, rel=0.15) and gain > 1.3
    )
    assert not study.inflated

    # The formula again, from statsmodels and the per-person output.
    people, sex = study.individual, cohort.genotypes.samples["SEX"].to_numpy()
    y, s, g = (
        people["TARGET"].to_numpy(),
        people["PROXY"].to_numpy(),
        cohort.genotypes.read(7)[:, 0],
    )
    slope = least_squares(s, y, sex)[1]
    (_, b1, se1, _), (_, b2, se2, _) = (
        least_squares(g, y - slope * s, sex),
        least_squares(g, s, sex),
    )
    assert study.corrected.select("BETA", "SE").row(7) == pytest.approx(
        (b1 + slope * b2, np.hypot(se1, slope * se2)), rel=1e-5
    )


@pytest.mark.parametrize("share_of_unlabelled", [0, 0.1])
def test_an_input_that_mostly_the_labelled_have_brings_no_bias(cohort, share_of_unlabelled):
    lucky = np.random.default_rng(0).random(SAMPLES) < share_of_unlabelled
    table = cohort.phenotypes.with_columns(
        B1=pl.when(pl.col("Y").is_not_null() | pl.Series(lucky)).then("B1")
    )
    study = vt.run(cohort.genotypes, table, "Y")
    assert study.inputs["USED"].to_list() == [share_of_unlabelled > 0, True]
    assert_null(chi2(study.corrected, cohort, "B1"))


class Memoriser:
    """The worst overfit: recalls each target that it was trained on, or averages the inputs."""

    def fit(self, table):
        self.seen = {row[1]: row[0] for row in table if not np.isnan(row[0])}

    def transform(self, table):
        assert np.isnan(table[:, 0]).all()
        return np.array([[self.seen.get(row[1], row[1:3].mean())] for row in table])


def test_nobody_is_predicted_by_a_model_that_saw_their_target(cohort):
    study = vt.run(cohort.genotypes, cohort.phenotypes, "Y", imputer=Memoriser())
    assert_null(chi2(study.corrected, cohort, "B1"))
    np.testing.assert_allclose(
        study.individual["PROXY"], (cohort.phenotypes["B1"] + cohort.phenotypes["B2"]) / 2
    )


def test_a_persons_target_has_no_effect_on_their_own_proxy():
    small = vt.simulate(MODEL, samples=1000)
    first = small.phenotypes["Y"].is_not_null().arg_max()
    before = vt.run(small.genotypes, small.phenotypes, "Y").individual
    # Swapping targets within a fold leaves the scaling alone.
    fold = (before["FOLD"] == before["FOLD"][first]).to_numpy()
    own = np.flatnonzero(fold & small.phenotypes["Y"].is_not_null().to_numpy())
    swapped = small.phenotypes["Y"].clone().scatter(own, small.phenotypes["Y"][own[::-1].copy()])
    after = vt.run(small.genotypes, small.phenotypes.with_columns(swapped), "Y").individual
    change = (before["PROXY"] - after["PROXY"]).abs()
    assert change.filter(fold).max() < 1e-6 < change.filter(~fold).mean()


def test_a_raw_table_is_tidied_and_removed_people_train_nothing(notes):
    small, rng = vt.simulate(MODEL, samples=1000), np.random.default_rng(0)
    table = small.phenotypes.rename({"Y": "p30880_i0"}).with_columns(
        p30880_i1=small.complete["Y"],
        twin="B1",
        same=pl.lit(1),
        visit=pl.lit("2009-05-01"),
        postcode="IID",
        derived=small.complete["Y"] + 0.01 * rng.normal(size=1000),
    )
    stranger = table[:1].with_columns(IID=pl.lit("ungenotyped"))
    sizes = []

    class Spy(Memoriser):
        def fit(self, table):
            sizes.append(len(table))
            super().fit(table)

    with pytest.warns(vt.InputWarning, match="derived has r = 0.99"):
        removed = vt.Filters(remove=table["IID"][:101].to_list())
        study = vt.run(
            small.genotypes,
            pl.concat([table, stranger]),
            "p30880_i0",
            imputer=Spy(),
            filters=removed,
        )
    assert study.inputs.filter("USED")["INPUT"].to_list() == ["B1", "B2", "derived"]
    for reason in ["another instance", "a copy of B1", "constant", "a date", "over 50 levels"]:
        assert reason in notes.text
    assert sum(sizes) == 4 * 900 and len(study.individual) == 899


def test_targets_that_cannot_be_studied_are_refused(cohort):
    table = cohort.phenotypes
    for changed, message in [
        (cohort.complete, "nothing to gain"),
        (table.with_columns(Y=pl.when(pl.int_range(pl.len()) < 50).then("Y")), "at least 100"),
        (table.drop("B1", "B2"), "no column can predict"),
    ]:
        with pytest.raises(vt.InputError, match=message):
            vt.run(cohort.genotypes, changed, "Y")


def test_the_mice_run_as_they_are_and_are_called_inflated(data, cli, chromium, tmp_path):
    target = "Biochem.Triglycerides"
    cli(
        "run",
        "--bfile",
        data / "mice/mice",
        "--pheno",
        data / "mice/mice.pheno.tsv",
        "--target",
        target,
        "--out",
        tmp_path,
    )
    results = json.loads((tmp_path / "run.json").read_text())["results"]
    assert 2.5 < results["lambda"]["observed"] < 4 and results["verdicts"]["confirmed"] == 0
    page = chromium("--headless", "--no-sandbox", "--dump-dom", (tmp_path / "report.html").as_uri())
    assert re.search("<p>(.*?)</p>", page)[1].startswith("This result is inflated")
    assert all(f"<td>{value:.2f}</td>" in page for value in results["lambda"].values())
    assert page.count('src="data:image/png') == 6 and "http" not in re.sub('"data:[^"]*"', "", page)

    shared = [path for path in tmp_path.iterdir() if path.is_file()]
    assert {
        f"{target}.{name}.tsv" for name in ("observed", "proxy", "filled", "corrected", "loci")
    } < {p.name for p in shared}
    assert not any("A04800" in path.read_text() for path in shared)
    assert "A048005080" in (tmp_path / f"individual/{target}.tsv").read_text()


def test_names_stay_text_in_the_report(tmp_path):
    small, name = (
        vt.simulate(MODEL | {"variant_sets": {"causal": 3, "own": 3}}, samples=2000),
        "<script>$x_{</script>",
    )
    variants = small.genotypes.variants.with_columns(SNP=name + pl.col("SNP"), CHR=pl.lit(name))
    genotypes = vt.from_array(
        small.genotypes.read(), samples=small.phenotypes["IID"], variants=variants
    )
    table = small.phenotypes.rename({"Y": name, "B1": f"{name}1"})
    study = vt.run(genotypes, table, name, imputer=vt.baseline("mice"), out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert len(study.loci) and name not in page and "&lt;script&gt;$x_{&lt;/script&gt;v" in page


def test_the_demo_tells_true_loci_from_false(cli, tmp_path):
    said = cli("demo", "--out", tmp_path)
    scores = {
        name: (int(true), int(false))
        for name, true, false in re.findall(r"(?m)^([a-z :-]+?) +(\d+) +(\d+)$", said)
    }
    assert scores["corrected scan"][0] > 1.3 * scores["observed scan"][0]
    assert scores["corrected scan"][1] == 0 and scores["filled scan"][1] >= 10
    assert scores["verdict: proxy-specific"][1] >= 10 and (tmp_path / "report.html").exists()


def test_selective_p_is_uniform_at_null_loci_that_the_proxy_picked():
    rng, correlation = np.random.default_rng(0), 0.5
    noise = rng.normal(size=200_000)
    proxy_z, z = (
        4 + noise,
        correlation * noise + np.sqrt(1 - correlation**2) * rng.normal(size=200_000),
    )
    picked = proxy_z > 5.45
    assert z[picked].mean() > 0.8
    p = selective_p(z[picked], proxy_z[picked], 5.45, np.full(picked.sum(), correlation))
    assert kstest(p, "uniform").pvalue > 1e-3


def test_benjamini_hochberg_matches_scipy():
    p = np.random.default_rng(0).random(500) ** 4
    np.testing.assert_array_equal(benjamini_hochberg(p), false_discovery_control(p) <= 0.05)
