"""The corrected scan from summary statistics."""

import pytest
import veritrait as vt


def test_the_corrected_scan_of_head_bone_density(data, scores, cli, tmp_path):
    files = [
        data / f"proxy_chr22/Head_BMD_{name}.txt.gz" for name in ("y_lab", "yhat_lab", "yhat_unlab")
    ]
    flags = [
        "--target-stats",
        files[0],
        "--proxy-labelled-stats",
        files[1],
        "--proxy-unlabelled-stats",
        files[2],
    ]
    cli("correct", *flags, "--intercepts", "0.2078,-0.0660,-0.0419", "--out", tmp_path / "c.tsv")
    target, _, proxy = map(vt.read_sumstats, files)
    assert (proxy.join(target, "SNP", how="semi")["P"] < 5e-8).sum() == 275
    for table, slack in [
        (vt.read_sumstats(tmp_path / "c.tsv"), 1e-3),
        (vt.correct(*files, **scores), 0.05),
    ]:
        top = table.top_k(1, by="LOG10P").row(0, named=True)
        assert (
            top["SNP"] == "rs41158"
            and abs(top["Z"]) == pytest.approx(5.161, abs=slack)
            and top["P"] > 5e-8
        )
