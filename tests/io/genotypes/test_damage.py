"""Damaged genotypes are refused before any work."""

import numpy as np
import pytest
import veritrait as vt


@pytest.mark.parametrize(
    ("stem", "suffix", "damage", "message"),
    [
        ("regenie/example", ".bed", lambda raw: raw[:-100], "truncated"),
        ("regenie/example", ".bed", lambda raw: b"abc" + raw[3:], "not a PLINK .bed"),
        (
            "regenie/example",
            ".bim",
            lambda raw: raw[: raw.rindex(b"\n", 0, -1) + 1],
            "do not belong together",
        ),
        (
            "regenie/example",
            ".fam",
            lambda raw: raw + b"x\tx\t0\t0\t1\t-9\n",
            "do not belong together",
        ),
        ("regenie/example", ".bgen", lambda raw: raw[:-100], "truncated"),
        ("regenie/example", ".bgen", lambda raw: raw[:16] + b"junk" + raw[20:], "not a BGEN"),
        ("regenie/example", ".bgen", lambda raw: raw[:8] + b"\xff" * 8 + raw[16:], "header claims"),
        ("regenie/example", ".pgen", lambda raw: raw[:-100], "truncated"),
        ("regenie/example", ".pgen", lambda raw: b"abc" + raw[3:], "not a .pgen"),
        ("regenie/example", ".psam", lambda raw: raw + b"x\tx\t1\t0\n", "another file set"),
        ("vcf/sample2", ".vcf.gz", lambda raw: raw[:-100], "truncated"),
    ],
)
def test_damaged_files_are_refused_on_opening(examples, tmp_path, stem, suffix, damage, message):
    for path in examples.glob(f"{stem}.*"):
        content = path.read_bytes()
        (tmp_path / path.name).write_bytes(
            damage(content) if path.name.endswith(suffix) else content
        )
    main = {".bim": ".bed", ".fam": ".bed", ".psam": ".pgen"}.get(suffix, suffix)
    with pytest.raises(vt.InputError, match=message):
        vt.scan(tmp_path / (stem.split("/")[1] + main), "unread.tsv")


def test_arrays_out_of_range_are_refused():
    with pytest.raises(vt.InputError, match="between 0 and 2"):
        vt.scan(np.full((10, 2), 258), np.arange(10.0))
