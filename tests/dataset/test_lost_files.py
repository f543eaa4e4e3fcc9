"""Genotype files that are absent, or that change while they are in use."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import veritrait as vt
from vcfs import calls, write_vcf

TRAIT = np.random.default_rng(0).normal(size=40)
MAINS = ["bed", "pgen", "bgen", "vcf"]


@pytest.fixture(scope="module")
def originals(tmp_path_factory, plink2):
    """Chromosomes 1 and 2 in each format, and other genotypes for chromosome 2."""
    folder = tmp_path_factory.mktemp("chromosomes")
    rng = np.random.default_rng(1)
    for stem, name in {"c1": "1", "c2": "2", "other": "2"}.items():
        records = [(name, at + 1, "GT", calls(rng.integers(3, size=40))) for at in range(4)]
        source = ["--vcf", write_vcf(folder / f"{stem}.vcf", *records), "--out", folder / stem]
        plink2(*source, "--make-bed")
        plink2(*source, "--make-pgen", "--export", "bgen-1.2", "ref-first")
        (folder / f"{stem}.vcf.csi").touch()
    return folder


@pytest.fixture
def folder(originals, tmp_path):
    return shutil.copytree(originals, tmp_path / "files")


def scan(genotypes, **options):
    return vt.scan(genotypes, TRAIT, threads=1, **options)


@pytest.mark.parametrize("main", MAINS)
def test_a_lost_chromosome_is_not_skipped(folder, main):
    pattern = folder / f"c{{chr}}.{main}"
    assert len(scan(pattern)) == 8
    (folder / f"c2.{main}").unlink()
    with pytest.raises(vt.InputError, match=rf"c2\.{main} is absent, though .* exists"):
        scan(pattern)
    with pytest.raises(vt.InputError, match="--chr asks for chromosome 2, 3, but"):
        scan(pattern, filters=vt.Filters(chr="1-3"))
    assert len(scan(pattern, filters=vt.Filters(chr="1"))) == 4


def test_files_that_are_not_opened_still_show_the_species(tmp_path):
    for name in ("23", "29"):
        write_vcf(tmp_path / f"c{name}.vcf", (name, 5, "GT", calls(np.arange(40) % 3)))
    assert scan(tmp_path / "c{chr}.vcf", filters=vt.Filters(chr="23"))["CHR"].to_list() == ["23"]


@pytest.mark.parametrize("main", MAINS)
@pytest.mark.parametrize("change", [shutil.copyfile, shutil.move])
@pytest.mark.parametrize("shard", [None, "1/1"])
def test_a_file_that_changes_during_a_scan_leaves_no_output(folder, main, change, shard):
    pending = [folder / f"other.{main}"]

    def progress(stage, done, total):
        if stage == "Scanning" and pending:
            change(pending.pop(), folder / f"c2.{main}")

    with pytest.raises(vt.InputError, match=rf"c2\.{main} was changed"):
        scan(folder / f"c{{chr}}.{main}", progress=progress, shard=shard, out=folder / "out")
    assert not list(folder.glob("*out*"))


def test_shards_of_two_files_do_not_merge(folder):
    scan(folder / "c2.bed", shard="1/2", out=folder / "out")
    shutil.copyfile(folder / "other.bed", folder / "c2.bed")
    scan(folder / "c2.bed", shard="2/2", out=folder / "out")
    with pytest.raises(vt.InputError, match="does not match"):
        vt.merge(folder / "out")


def test_an_executors_shards_of_two_files_are_not_joined(folder):
    class Replacing(ThreadPoolExecutor):
        def submit(self, *arguments):
            future = super().submit(*arguments)
            future.result()
            shutil.copyfile(folder / "other.bed", folder / "c2.bed")
            return future

    with Replacing(1) as pool, pytest.raises(vt.InputError, match="saw different inputs"):
        scan(folder / "c2.bed", executor=pool, shards=2)


@pytest.mark.parametrize("command", [vt.kinship, vt.pca, vt.ldscore])
def test_every_reader_of_open_files_notices_a_change(folder, command):
    genotypes = vt.GenotypeFiles(bfile=folder / "c2").open()
    shutil.copyfile(folder / "other.bed", folder / "c2.bed")
    with pytest.raises(vt.InputError, match="was changed"):
        command(genotypes, threads=1)


def test_linking_to_a_file_does_not_change_it(folder):
    genotypes = vt.GenotypeFiles(bfile=folder / "c2").open()
    (folder / "staged.bed").hardlink_to(folder / "c2.bed")
    assert len(scan(genotypes)) == 4
