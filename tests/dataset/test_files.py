"""Genotypes in several files."""

import polars as pl
import veritrait as vt
from polars.testing import assert_frame_equal


def test_one_file_a_chromosome_each_with_its_own_samples(mice, plink2, tmp_path):
    subset = tmp_path / "subset.txt"
    subset.write_text("\n".join(mice.with_suffix(".fam").read_text().splitlines()[::-2]))
    export = ["--export", "bgen-1.2", "ref-first"]
    for name in ("2", "10"):
        plink2("--bfile", mice, "--chr", name, *export, "--out", tmp_path / f"chr{name}")
    reorder = ["--keep", subset, "--indiv-sort", "f", subset, "--make-pgen"]
    plink2("--bfile", mice, "--chr", "19", *reorder, "--out", tmp_path / "sorted")
    plink2("--pfile", tmp_path / "sorted", *export, "--out", tmp_path / "chr19")
    files = vt.GenotypeFiles(bgen=tmp_path / "chr{chr}.bgen", sample=tmp_path / "chr{chr}.sample")
    trait = {"pheno": f"{mice}.pheno.tsv", "pheno_name": "Biochem.HDL"}
    choices = [vt.Filters(chr="2,10"), vt.Filters(chr="19", keep=subset)]
    expected = pl.concat(vt.scan(mice, **trait, filters=filters) for filters in choices)
    assert_frame_equal(vt.scan(files, **trait).drop("INFO"), expected, abs_tol=1e-7)
