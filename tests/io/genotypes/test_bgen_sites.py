"""The variants of a BGEN file: their count, their chromosomes and their index."""

import sqlite3
import struct
from contextlib import closing

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from bgen import BgenWriter
from polars.testing import assert_frame_equal

PEOPLE = 20
TRAIT = np.random.default_rng(0).normal(size=PEOPLE)


def write_bgen(path, sites):
    """Each site is a variant ID, an rsid, a chromosome and its alleles. Also writes the index."""
    rng = np.random.default_rng(1)
    with BgenWriter(path, PEOPLE, [f"s{at}" for at in range(PEOPLE)], compression=None) as writer:
        for at, (*names, alleles) in enumerate(sites):
            genotypes = len(alleles) * (len(alleles) + 1) // 2
            chances = np.eye(genotypes)[rng.integers(genotypes, size=PEOPLE)]
            writer.add_variant(*names, 100 + at, list(alleles), chances)
    return path


def index_of(path):
    return path.with_name(f"{path.name}.bgi")


def scan(genotypes, **options):
    return vt.scan(genotypes, TRAIT, threads=1, **options)


MIXED = [
    ("a", "rs1", "02", "AG"),
    ("b", ".", "02", "CT"),
    ("c", "rs3", "1", "ACG"),
    ("d", "", "1", "TA"),
    ("e", "rs5", "1", "GC"),
    ("f", ".", "1", "AG"),
]


@pytest.mark.parametrize("filters", [vt.Filters(), vt.Filters(chr="1"), vt.Filters(extract=["d"])])
@pytest.mark.parametrize("ref_last", [False, True])
def test_an_index_changes_no_row(tmp_path, notes, filters, ref_last):
    files = vt.GenotypeFiles(bgen=write_bgen(tmp_path / "g.bgen", MIXED), ref_last=ref_last)
    indexed = scan(files, filters=filters)
    assert "does not fit" not in notes.text and "d" in indexed["SNP"]
    index_of(files.bgen).unlink()
    assert_frame_equal(indexed, scan(files, filters=filters))


def test_a_shard_reads_no_header_of_another_shard(tmp_path):
    path = write_bgen(tmp_path / "g.bgen", [(f"v{at}", ".", "1", "AG") for at in range(10)])
    expected = scan(path).head(5)
    with closing(sqlite3.connect(index_of(path))) as index:
        ((start,),) = index.execute("SELECT file_start_position FROM Variant WHERE position = 105")
    data = path.read_bytes()
    path.write_bytes(data[:start].ljust(len(data), b"\xff"))
    scan(path, shard="1/2", out=tmp_path / "o")
    (table,) = tmp_path.glob("o.*.tsv")
    assert pl.read_csv(table, separator="\t")["SNP"].equals(expected["SNP"])
    with pytest.raises(vt.InputError):
        scan(path, shard="2/2")


def test_an_index_of_another_file_of_the_same_shape_is_refused(tmp_path):
    write_bgen(tmp_path / "old.bgen", [("a", "rs1", "1", "AG")])
    path = write_bgen(tmp_path / "g.bgen", [("a", "rs1", "1", "GA")])
    index_of(tmp_path / "old.bgen").replace(index_of(path))
    with pytest.raises(vt.InputError, match=r"not the one that its .bgi lists"):
        scan(path)


@pytest.mark.parametrize("count", [0, 5])
@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_header_that_counts_too_few_variants_is_refused(tmp_path, count, is_indexed):
    path = write_bgen(tmp_path / "g.bgen", MIXED)
    data = path.read_bytes()
    path.write_bytes(data[:8] + struct.pack("<I", count) + data[12:])
    if not is_indexed:
        index_of(path).unlink()
    with pytest.raises(vt.InputError, match=f"counts {count} variants, but .* more bytes"):
        scan(path)


@pytest.mark.parametrize(
    ("names", "chromosomes"),
    [
        ([("21", "rs1", ""), ("21", "rs2", "")], ["21", "21"]),
        ([("3:100_A_G", "rs1", "NA"), ("v", "chr4:101:A:G", "")], ["3", "4"]),
    ],
)
def test_a_blank_chromosome_is_taken_from_the_ids(tmp_path, names, chromosomes):
    path = write_bgen(tmp_path / "g.bgen", [(*site, "AG") for site in names])
    assert scan(path)["CHR"].to_list() == chromosomes


@pytest.mark.parametrize("ids", [["a", "b"], ["1", "2"], ["3:7", "3:8"]])
def test_a_blank_chromosome_is_otherwise_given_or_refused(tmp_path, ids):
    path = write_bgen(tmp_path / "c9.bgen", [(name, f"rs{name}", "", "AG") for name in ids])
    with pytest.raises(vt.InputError, match=r"blank chromosome.*--oxford-single-chr"):
        scan(path)
    for files in (vt.GenotypeFiles(bgen=path, oxford_single_chr="chr9"), tmp_path / "c{chr}.bgen"):
        assert scan(files, filters=vt.Filters(chr="9"))["CHR"].to_list() == ["9", "9"]


def test_the_sample_file_beside_a_bgen_with_ids_still_withdraws_people(tmp_path):
    path = write_bgen(tmp_path / "g.bgen", MIXED[:1])
    rows = [f"s{at} s{at} 0" for at in range(1, PEOPLE)]
    (tmp_path / "g.sample").write_text("\n".join(["ID_1 ID_2 missing", "0 0 0", "-1 -1 0", *rows]))
    assert scan(path)["N"].to_list() == [PEOPLE - 1]
