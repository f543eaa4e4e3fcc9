"""The demo, its report and its tables."""

import re

import polars as pl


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
