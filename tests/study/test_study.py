import json
import os
import re

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from oracles import least_squares
from scipy.stats import false_discovery_control, kstest
from veritrait.correction.verdicts import benjamini_hochberg, selective_p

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


def test_the_mice_run_as_they_are_with_the_mixed_model(data, cli, chromium, tmp_path):
    target, mice = "Biochem.Triglycerides", data / "mice/mice"
    cli(
        "run",
        "--bfile",
        mice,
        "--pheno",
        f"{mice}.pheno.tsv",
        "--target",
        target,
        "--out",
        tmp_path,
    )
    results = json.loads((tmp_path / "run.json").read_text())["results"]["targets"][target]
    assert results["mixed"] and max(results["lambda"].values()) < 1.8
    page = chromium("--headless", "--no-sandbox", "--dump-dom", (tmp_path / "report.html").as_uri())
    assert "by a mixed model" in re.search("<p>(.*?)</p>", page)[1]
    assert all(f"<td>{value:.2f}</td>" in page for value in results["lambda"].values())
    assert page.count('src="data:image/png') >= 6 and "http" not in re.sub('"data:[^"]*"', "", page)

    shared = [path for path in tmp_path.iterdir() if path.is_file()]
    assert {
        f"{target}.{name}.tsv" for name in ("observed", "proxy", "filled", "corrected", "loci")
    } < {p.name for p in shared}
    assert not any("A04800" in path.read_text() for path in shared)
    assert "A048005080" in (tmp_path / f"individual/{target}.tsv").read_text()


def test_several_targets_from_a_toml_file_are_each_what_they_are_alone(cli, tmp_path):
    traits = MODEL["traits"] | {"D": {"parents": {"Y": 0.6}, "prevalence": 0.2}}
    gaps = [{"traits": ["Y", "D"], "share": 0.7, "together": False}]
    cohort = vt.simulate(
        MODEL | {"traits": traits, "missing": gaps}, samples=4000, out=tmp_path / "c"
    )
    settings = {"bfile": str(tmp_path / "c"), "pheno": str(tmp_path / "c.pheno.tsv")}
    settings |= {"target": ["Y", "D"], "proxy": ["B1", "B2"], "clump-p1": 1e-5, "maf": 0.4}
    settings |= {"rank_normalise": False, "out": str(tmp_path / "both")}
    (tmp_path / "s.toml").write_text(
        "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items())
    )
    cli("run", "--config", tmp_path / "s.toml", "--maf", 0.2)
    options = {
        "clumping": vt.Clumping(p1=1e-5),
        "filters": vt.Filters(maf=0.2),
        "rank_normalise": False,
    }
    vt.run(
        tmp_path / "c", tmp_path / "c.pheno.tsv", "D", proxy="B2", **options, out=tmp_path / "one"
    )
    for name in ("D.corrected.tsv", "D.loci.tsv"):
        assert (tmp_path / "both" / name).read_bytes() == (tmp_path / "one" / name).read_bytes()
    index = (tmp_path / "both/report.html").read_text()
    assert all(
        f"./{x}.report.html" in index and (tmp_path / f"both/{x}.report.html").exists()
        for x in "YD"
    )
    assert list(vt.run(cohort.genotypes, cohort.phenotypes, ["Y"], proxy="B1")) == ["Y"]

    for text, message in [
        ("targte = 'Y'", "'targte' is not an option"),
        ("mixed = 'no'", "true or false"),
    ]:
        (tmp_path / "s.toml").write_text(text)
        assert message in cli("run", "--config", tmp_path / "s.toml", fails=True)


def test_a_rerun_reuses_what_has_not_changed_and_nothing_else(tmp_path):
    prefix, out = tmp_path / "c", tmp_path / "out"
    table = vt.simulate(MODEL, samples=2000, out=prefix).phenotypes

    def reused(table=table, **options):
        vt.run(prefix, table, "Y", out=out, **options)
        record = json.loads((out / "run.json").read_text())
        return (
            record["results"].get("reused", []),
            record["dropped"],
            (out / "Y.corrected.tsv").read_bytes(),
        )

    strict = {"filters": vt.Filters(maf=0.2)}
    first, again = reused(**strict), reused(**strict, clumping=vt.Clumping(kb=10))
    assert first[0] == [] and again[0] == ["structure", "proxy", "scans", "scans of the inputs"]
    assert first[1:] == again[1:] and first[1]["variants failing --maf"] > 0
    assert reused()[0] == ["structure", "proxy"]

    # One byte changes, and the file keeps its size and its time of modification.
    bed, before = tmp_path / "c.bed", (tmp_path / "c.bed").stat()
    data = bytearray(bed.read_bytes())
    data[4300] ^= 0xFF
    bed.write_bytes(data)
    os.utime(bed, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert reused()[0] == ["proxy"]
    assert reused(table.with_columns(table["B1"].clone().scatter(0, 0.0)))[0] == ["structure"]
    assert len(list((out / "individual/stages").iterdir())) == 4


def test_upstream_inputs_are_chosen_without_the_people_they_predict():
    traits = {
        "U": {"variants": ["up"], "heritability": 0.5},
        "Y": {"parents": {"U": 0.6}, "variants": ["causal"], "heritability": 0.5},
        "B": {"parents": {"Y": 0.7}, "variants": ["own"], "heritability": 0.6},
    }
    changes = {"variant_sets": {"up": 30, "causal": 30, "own": 30}, "traits": traits}
    cohort = vt.simulate(
        MODEL | changes | {"missing": [{"traits": ["Y"], "share": 0.5}]}, samples=30_000
    )
    options = {"inputs": "upstream", "imputer": vt.baseline("mice")}
    study = vt.run(cohort.genotypes, cohort.phenotypes, "Y", **options)
    assert study.inputs.select("INPUT", "USED", "DIRECTION").rows() == [
        ("U", True, "upstream"),
        ("B", False, "downstream"),
    ]
    assert_null(chi2(study.proxy, cohort, "B"))

    # Spoiling one fold's targets can change the other folds' proxies, but never its own.
    fold = study.individual["FOLD"] == 1
    spoilt = cohort.phenotypes.with_columns(Y=pl.when(fold).then(-pl.col("Y")).otherwise("Y"))
    after = vt.run(cohort.genotypes, spoilt, "Y", **options, rank_normalise=False).individual
    before = vt.run(
        cohort.genotypes, cohort.phenotypes, "Y", **options, rank_normalise=False
    ).individual
    np.testing.assert_allclose(after["PROXY"].filter(fold), before["PROXY"].filter(fold))
    with pytest.raises(vt.InputError, match="no input is shown to be upstream"):
        vt.run(cohort.genotypes, cohort.phenotypes.drop("U"), "Y", **options)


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


def test_the_demo_tells_true_loci_from_false_in_a_table_that_sorts(cli, chromium, tmp_path):
    said = cli("demo", "--out", tmp_path)
    scores = {
        name: (int(true), int(false))
        for name, true, false in re.findall(r"(?m)^([a-z :-]+?) +(\d+) +(\d+)$", said)
    }
    assert scores["corrected scan"][0] > 1.3 * scores["observed scan"][0]
    assert scores["corrected scan"][1] == 0 and scores["filled scan"][1] >= 10
    assert scores["verdict: proxy-specific"][1] >= 10
    assert scores["verdict: confirmed"][0] >= 2 * scores["observed scan"][0]

    click = """<script>const heads = document.querySelectorAll("#loci th button"); heads[8].click();
        document.body.textContent = [...document.querySelectorAll("#loci tbody tr")]
            .map(row => row.cells[0].textContent).join(" ")</script>"""
    (tmp_path / "clicked.html").write_text((tmp_path / "report.html").read_text() + click)
    page = chromium(
        "--headless", "--no-sandbox", "--dump-dom", (tmp_path / "clicked.html").as_uri()
    )
    loci = pl.read_csv(tmp_path / "target.loci.tsv", separator="\t", null_values="NA")
    assert " ".join(loci.sort("PROXY_LOG10P", descending=True)["SNP"]) in page

    inputs = pl.read_csv(tmp_path / "target.inputs.tsv", separator="\t", null_values="NA")
    causes, effects, others = (
        inputs.filter(pl.col("INPUT").str.starts_with(x)) for x in ("up", "down", "unrelated")
    )
    assert "downstream" not in causes["DIRECTION"] and "upstream" not in effects["DIRECTION"]
    assert effects["CONTRIBUTION"].sum() > 0.7 and others["CONTRIBUTION"].abs().max() < 0.01
    assert others["RG"].is_null().all()
    truth = pl.read_csv(
        tmp_path / "individual/biobank.correlations.tsv", separator="\t", null_values="NA"
    )
    for name, found, se in effects.select("INPUT", "RG", "RG_SE").rows():
        pair = truth.filter(pl.concat_list(pl.nth(0, 1)).list.sort() == [name, "target"])
        assert abs(found - pair["GENETIC"].item()) < 3 * se


def test_selective_p_is_uniform_at_null_loci_that_the_proxy_picked():
    rng, correlation = np.random.default_rng(0), 0.5
    noise = rng.normal(size=200_000)
    proxy_z, z = (
        4 + noise,
        correlation * noise + np.sqrt(1 - correlation**2) * rng.normal(size=200_000),
    )
    picked = proxy_z > 5.45
    assert z[picked].mean() > 0.8
    p = selective_p(z[picked], proxy_z[picked], 5.45, correlation)
    assert kstest(p, "uniform").pvalue > 1e-3


def test_benjamini_hochberg_matches_scipy():
    p = np.random.default_rng(0).random(500) ** 4
    np.testing.assert_array_equal(benjamini_hochberg(p), false_discovery_control(p) <= 0.05)
