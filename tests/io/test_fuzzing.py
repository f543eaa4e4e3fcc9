"""A short, seeded run of the fuzzer, and the inputs that longer runs have found."""

import pytest
import veritrait as vt
from fuzzing import BED, STATISTICS, TARGETS, attempt


@pytest.mark.parametrize("target", TARGETS)
def test_a_damaged_file_gives_a_result_or_a_plain_error(target, tmp_path):
    outcomes = [attempt(target, seed, tmp_path) for seed in range(400)]
    assert 10 < sum(outcomes) < 390


@pytest.mark.parametrize("position", [b"99999999999999999999", b"1e999"])
def test_an_absurd_position_is_refused(tmp_path, position):
    for name, content in (BED | {"s.txt": STATISTICS[0]}).items():
        (tmp_path / name).write_bytes(content.replace(b"\t100\t", b"\t%s\t" % position))
    with pytest.raises(vt.InputError, match="is not a position"):
        vt.read_sumstats(tmp_path / "s.txt")
    with pytest.raises(vt.InputError, match="is not a position"):
        vt.GenotypeFiles(bfile=tmp_path / "g").open()
