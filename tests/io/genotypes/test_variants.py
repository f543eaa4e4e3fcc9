"""The table of variants."""

import numpy as np
import pytest
import veritrait as vt
from veritrait.dataset.files import open_parts
from veritrait.io import text
from veritrait.io.genotypes import variants
from veritrait.runtime.resources import Resources


def noise(genotypes, path):
    """A phenotype file for these samples."""
    ids = genotypes.samples.select("IID")
    table = ids.with_columns(y=np.random.default_rng(0).normal(size=len(ids)))
    table.write_csv(path, separator="\t")
    return path


def test_variants_with_odd_alleles_and_repeated_ids_are_tested_and_clumped(tmp_path):
    cohort = vt.simulate("recovery", samples=2000, variants=60, out=tmp_path / "c")
    expected = vt.scan(cohort.genotypes, cohort.phenotypes, pheno_name="P")
    names, alleles = [".", "twin", "twin"], [("A", "A"), ("0", "G"), ("I", "D"), ("AT", "A")]
    sites = expected.select("CHR", "BP").rows()
    lines = [
        f"chr{c} {names[at % 3]} 0 {bp} {' '.join(alleles[at % 4])}\n"
        for at, (c, bp) in enumerate(sites)
    ]
    (tmp_path / "c.bim").write_text("".join(lines))
    odd = vt.scan(tmp_path / "c", cohort.phenotypes, pheno_name="P")
    assert odd["BETA"].equals(expected["BETA"])
    clumps = vt.clump(tmp_path / "c", odd.reverse())["CHR", "BP"]
    assert len(clumps) and clumps.equals(vt.clump(cohort.genotypes, expected)["CHR", "BP"])


@pytest.mark.parametrize("name", ["mice/mice", "pgen/all_ploidy", "vcf/all_ploidy.vcf.gz"])
def test_a_variant_table_on_disk_gives_the_same_results(data, tmp_path, monkeypatch, name):
    def results():
        genotypes = vt.scan(data / name, pheno, filters=vt.Filters(from_bp=1000, maf=0.05))
        return genotypes, vt.clump(
            data / name, genotypes.drop("TRAIT"), clumping=vt.Clumping(p1=0.05)
        )

    people = open_parts(data / name, Resources(1))
    pheno = noise(people, tmp_path / "y.tsv")
    expected = results()
    for module, limit, size in [
        (variants, "PAGE", 37),
        (variants, "HELD_PAGES", 1),
        (variants, "TEXT_BYTES", 999),
        (text, "CHUNK_BYTES", 30_000),
    ]:
        monkeypatch.setattr(module, limit, size)
    for found, own in zip(results(), expected, strict=True):
        assert len(own) and found.equals(own)
