"""`run` from its settings to its files."""

import json
import os
import re

import veritrait as vt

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
