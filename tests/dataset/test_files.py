"""Genotypes in several files."""

import polars as pl
import veritrait as vt
from polars.testing import assert_frame_equal


def test_one_file_a_chromosome_each_with_its_own_samples(data, plink2, tmp_path):
    mice, pheno = data / "mice/mice", data / "mice/mice.pheno.tsv"
    some = (data / "mice/mice.fam").read_text().splitlines()[:1000]
    (tmp_path / "some.txt").write_text("\n".join(reversed(some)))
    for name in ("2", "10"):
        plink2(
            "--bfile",
            mice,
            "--chr",
            name,
            "--export",
            "bgen-1.2",
            "ref-first",
            "--out",
            tmp_path / f"chr{name}",
        )
    plink2(
        *(
            "--bfile",
            mice,
            "--chr",
            "19",
            "--keep",
            tmp_path / "some.txt",
            "--indiv-sort",
            "f",
            tmp_path / "some.txt",
        ),
        *("--make-pgen", "--out", tmp_path / "sorted"),
    )
    plink2(
        "--pfile",
        tmp_path / "sorted",
        "--export",
        "bgen-1.2",
        "ref-first",
        "--out",
        tmp_path / "chr19",
    )
    files = vt.GenotypeFiles(bgen=tmp_path / "chr{chr}.bgen", sample=tmp_path / "chr{chr}.sample")
    choices = [vt.Filters(chr="2,10"), vt.Filters(chr="19", keep=tmp_path / "some.txt")]
    expected = pl.concat(
        vt.scan(mice, pheno, pheno_name="Biochem.HDL", filters=each) for each in choices
    )
    assert_frame_equal(
        vt.scan(files, pheno, pheno_name="Biochem.HDL").drop("INFO"), expected, abs_tol=1e-7
    )
