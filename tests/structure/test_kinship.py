"""Kinship and the unrelated set against PLINK 2."""

import numpy as np
import veritrait as vt
from hypothesis import given
from hypothesis import strategies as st
from oracles import read
from polars.testing import assert_frame_equal
from veritrait.structure.kinship import independent_set


def test_kinship_matches_plink_with_missing_calls(plink2, tmp_path):
    model = {"samples": 333, "genotypes": {"variants": 777, "missing": 0.1}, "traits": {"y": {}}}
    vt.simulate(model, out=tmp_path / "c")
    plink2("--bfile", tmp_path / "c", "--make-king-table", "--out", tmp_path / "peer")
    ours = vt.kinship(tmp_path / "c", king_table_filter=-9).pairs
    theirs = read(tmp_path / "peer.kin0")
    assert len(ours) == 333 * 332 / 2
    assert_frame_equal(ours, theirs.rename({"#FID1": "FID1"}), check_dtypes=False, rel_tol=1e-5)


def test_the_unrelated_mice_are_unrelated_for_plink_too(mice, plink2, cli, tmp_path):
    cli("kinship", "--bfile", mice, "--out", tmp_path / "k")
    kept = tmp_path / "k.unrelated.tsv"
    plink2("--bfile", mice, "--keep", kept, "--make-king-table", "--out", tmp_path / "left")
    plink2("--bfile", mice, "--king-cutoff", 0.0884, "--out", tmp_path / "peer")
    assert read(tmp_path / "left.kin0")["KINSHIP"].max() <= 0.0884
    assert len(read(kept)) >= 0.95 * len(read(tmp_path / "peer.king.cutoff.in.id"))
    table = vt.scan(
        mice, f"{mice}.pheno.tsv", pheno_name="Obesity.BMI", filters=vt.Filters(keep=kept)
    )
    assert table["N"].max() == len(read(kept))


@given(
    st.lists(
        st.tuples(st.integers(0, 11), st.integers(0, 11)).filter(lambda pair: pair[0] != pair[1])
    )
)
def test_the_unrelated_set_is_independent_and_maximal(pairs):
    kept = independent_set(12, pairs)
    assert not any(kept[first] and kept[second] for first, second in pairs)
    covered = {one for pair in pairs for one, other in (pair, pair[::-1]) if kept[other]}
    assert covered == set(np.flatnonzero(~kept))
