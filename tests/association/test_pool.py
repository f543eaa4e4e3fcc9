"""Scans of several draws, pooled by Rubin's rules."""

import polars as pl
import pytest
import veritrait as vt
from scipy import stats


def table(beta, se, snp="rs1"):
    return pl.DataFrame(
        {
            "CHR": "1",
            "BP": 5,
            "SNP": snp,
            "A1": "A",
            "A2": "G",
            "N": 102,
            "BETA": [beta],
            "SE": [se],
        }
    )


def test_rubins_rules_by_hand():
    row = vt.pool([table(1.0, 0.3), table(1.2, 0.4), table(1.7, 0.5)]).row(0, named=True)
    within = 0.5 / 3
    between = 0.13
    total = within + between * 4 / 3
    old = 2 * (1 + within / (between * 4 / 3)) ** 2
    observed = 101 / 103 * 100 * within / total
    df = old * observed / (old + observed)
    expected = (1.3, total**0.5, within**0.5, df, 2 * stats.t.sf(1.3 / total**0.5, df))
    assert [row[name] for name in ("BETA", "SE", "SE_SINGLE", "DF", "P")] == pytest.approx(expected)


def test_scans_that_do_not_belong_together_are_refused():
    for scans, message in [
        ([table(1.0, 1.0)], "at least 2"),
        ([table(1.0, 1.0), table(1.0, 1.0, "rs2")], "same variants"),
        ([table(1.0, 1.0), table(1.1, 1.0).with_columns(N=90)], "sample sizes.*veritrait meta"),
        ([table(1.0, 1.0).with_columns(EAF=f) for f in (0.2, 0.21)], "frequencies.*veritrait meta"),
        (
            pl.concat(
                table(1.0, 1.0).with_columns(TRAIT=pl.lit(name)) for name in ("a.draw1", "b.draw1")
            ),
            "different traits",
        ),
    ]:
        with pytest.raises(vt.InputError, match=message):
            vt.pool(scans)


def test_draws_of_one_trait_may_lie_in_different_folders(tmp_path):
    draws = {tmp_path / f"job{n}/s.y.draw{n}.tsv": table(1.0 * n, 0.5) for n in (1, 2)}
    for path, draw in draws.items():
        path.parent.mkdir()
        draw.write_csv(path, separator="\t")
    assert vt.pool(list(draws))["BETA"].item() == 1.5


def test_pooled_intervals_cover_the_true_effects(cli, tmp_path):
    model = {
        "samples": 6000,
        "genotypes": {"variants": 3000, "maf": [0.1, 0.5]},
        "variant_sets": {"causal": 300},
        "traits": {
            "B": {"copies": 2, "variants": ["causal"], "heritability": 0.5},
            "P": {"parents": {"B": 0.55}},
        },
        "missing": [{"traits": ["P"], "share": 0.6}],
    }
    cohort = vt.simulate(model, out=tmp_path / "c")
    vt.impute(cohort.phenotypes, draws=10, out=tmp_path / "filled.tsv")
    vt.scan(tmp_path / "c", tmp_path / "filled.tsv.draws.tsv", out=tmp_path / "s")
    assert "times those of a single" in cli(
        "pool", *tmp_path.glob("s.P.draw*.tsv"), "--out", tmp_path / "pooled.tsv"
    )
    truth = cohort.truth.effects.filter(TRAIT="P").select("SNP", TRUE="BETA")
    pooled = pl.read_csv(tmp_path / "pooled.tsv", separator="\t").join(truth, "SNP", how="left")
    errors = pooled["BETA"] - pooled["TRUE"].fill_null(0)
    covered = errors.abs() < pooled["SE"] * stats.t.ppf(0.975, pooled["DF"])
    # The imputer has not seen the genotypes, which makes Rubin's rules conservative.
    for group in (pooled["TRUE"].is_null(), pooled["TRUE"].is_not_null()):
        assert 0.95 <= covered.filter(group).mean() <= 1
    # The draws hold 60% x 40% of the trait's variance as fresh noise, which B estimates.
    assert (pooled["SE"] ** 2 / pooled["SE_SINGLE"] ** 2).mean() == pytest.approx(
        1 + 1.1 * 0.24, abs=0.05
    )
