"""Every genotype format against its known answer, another reader, or PLINK 2."""

import gzip
import shutil

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from bgen import BgenReader
from oracles import assert_like_plink, read_glm
from polars.testing import assert_frame_equal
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


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("1bits", 1),
        ("8bits", 2**-8),
        ("10bits", 2**-10),
        ("16bits", 2**-16),
        ("16bits.zstd", 2**-16),
        ("32bits", 0),
        ("v11", 2**-15),
    ],
)
def test_bgen_matches_the_gen_file_and_the_bgen_library(data, name, step):
    path, sample = data / f"bgen/example.{name}.bgen", data / "bgen/example.sample"
    genotypes = vt.GenotypeFiles(bgen=path, sample=sample).open()
    dosages = genotypes.read().T
    lines = gzip.decompress((data / "bgen/example.gen.gz").read_bytes()).decode().splitlines()
    rows = {row[2]: row for row in map(str.split, lines)}
    for variant, ours in zip(genotypes.variants.iter_rows(named=True), dosages, strict=True):
        row = rows[variant["SNP"]]
        assert [variant[key] for key in ("CHR", "BP", "A2", "A1")] == ["1", int(row[3]), *row[4:6]]
        p = np.array(row[6:], float).reshape(-1, 3)
        known = np.where(p.sum(axis=1) > 0, p @ [0, 1, 2], np.nan)
        np.testing.assert_allclose(ours, known, atol=2 * step + 1e-4)
    with BgenReader(path, sample, delay_parsing=True) as reader:
        p = np.array([variant.probabilities for variant in reader], float)
    np.testing.assert_allclose(dosages, p @ [0, 1, 2] / p.sum(axis=2), atol=1e-6)


def test_bgen_with_any_ploidy_and_many_alleles_matches_its_vcf(data):
    genotypes = vt.GenotypeFiles(bgen=data / "bgen/complex.bgen").open()
    expected, alleles = [], []
    for line in (data / "bgen/complex.vcf").read_text().splitlines()[5:]:
        fields = line.split("\t")
        calls = [cell.split(":")[0].replace("|", "/").split("/") for cell in fields[9:]]
        for number, alt in enumerate(fields[4].split(","), 1):
            expected.append([2 * call.count(str(number)) / len(call) for call in calls])
            alleles.append(alt)
    assert genotypes.variants["A1"].to_list() == alleles
    np.testing.assert_allclose(genotypes.read().T, expected, atol=1e-7)


def test_phased_bgen_matches_its_haplotypes(data):
    haplotypes = np.loadtxt(data / "bgen/haplotypes.haps", usecols=range(6, 14))
    genotypes = vt.GenotypeFiles(bgen=data / "bgen/haplotypes.bgen").open()
    np.testing.assert_array_equal(genotypes.read().T, haplotypes[:, ::2] + haplotypes[:, 1::2])


def test_a_bgi_index_gives_the_same_region_and_a_stale_one_is_ignored(data, tmp_path, notes):
    indexed = data / "bgen/example.8bits.bgen"
    pheno = noise(vt.GenotypeFiles(bgen=indexed).open(), tmp_path / "y.tsv")
    region = vt.Filters(chr="chr1", from_bp=5000, to_bp=20000)
    expected = vt.scan(indexed, pheno).filter(pl.col("BP").is_between(5000, 20000))
    assert_frame_equal(vt.scan(indexed, pheno, filters=region), expected)
    assert "before --from-bp" not in notes.text
    shutil.copy(data / "bgen/example.16bits.bgen", tmp_path / "other.bgen")
    shutil.copy(f"{indexed}.bgi", tmp_path / "other.bgen.bgi")
    assert set(vt.scan(tmp_path / "other.bgen", pheno, filters=region)["SNP"]) == set(
        expected["SNP"]
    )
    assert "does not fit" in notes.text


def test_one_cohort_gives_one_result_in_every_format(data, plink2, bcftools, tmp_path):
    prefix, pheno = data / "regenie/example", data / "regenie/phenotype.txt"
    plink2("--bfile", prefix, "--export", "vcf", "id-paste=iid", "--out", tmp_path / "c")
    plink2("--bfile", prefix, "--export", "bgen-1.1", "ref-first", "--out", tmp_path / "c")
    bcftools("view", "-Ob", "-o", tmp_path / "c.bcf", tmp_path / "c.vcf")
    bcftools("view", "-Oz", "-o", tmp_path / "c.vcf.gz", tmp_path / "c.vcf")
    text = (tmp_path / "c.vcf").read_bytes().replace(b"\n", b"\r\n")
    (tmp_path / "windows.vcf.gz").write_bytes(gzip.compress(text))
    expected = vt.scan(f"{prefix}.bed", pheno)
    others = [f"{prefix}.pgen", vt.GenotypeFiles(bgen=f"{prefix}.bgen", ref_last=True)]
    for other in others + [
        tmp_path / name for name in ("c.vcf", "c.vcf.gz", "windows.vcf.gz", "c.bcf", "c.bgen")
    ]:
        assert_frame_equal(vt.scan(other, pheno).drop("INFO", strict=False), expected, rel_tol=1e-9)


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


SEX_CHROMOSOME_FILES = ["pgen/all_ploidy.pgen", "bgen/all_ploidy_v13.bgen", "vcf/all_ploidy.vcf.gz"]


@pytest.mark.parametrize("name", SEX_CHROMOSOME_FILES)
def test_x_y_and_mt_match_plink2(data, plink2, tmp_path, name):
    pheno = noise(vt.GenotypeFiles(pfile=data / "pgen/all_ploidy").open(), tmp_path / "y.tsv")
    source = ["--pfile", data / "pgen/all_ploidy", "vzs", "--out", tmp_path / "p"]
    plink2(
        *source,
        "--pheno",
        pheno,
        "--pheno-name",
        "y",
        "--glm",
        "allow-no-covars",
        "hide-covar",
        "omit-ref",
    )
    plink2(*source, "--freq", "--nonfounders")
    # PLINK fits the alleles of a multiallelic site jointly, and we each against the rest.
    theirs = read_glm(tmp_path / "p.y.glm.linear").filter(pl.col("ID").is_unique())
    ours = vt.scan(data / name, pheno).filter(pl.col("SNP").is_unique())
    # The exported files put the pseudo-autosomal variants on X, where sex is a covariate.
    same = ours["CHR"] == theirs["#CHROM"].replace({"PAR1": "XY", "PAR2": "XY"})
    assert same.sum() >= 575
    assert_like_plink(ours.filter(same), theirs.filter(same))
    table = pl.read_csv(tmp_path / "p.afreq", separator="\t", infer_schema=False)
    frequencies = table.filter(pl.col("ID").is_in(ours["SNP"].implode()))["ALT_FREQS"].cast(float)
    np.testing.assert_allclose(ours["EAF"].filter(same), frequencies.filter(same), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("pgen/example_dosage.pgen", []),
        ("pgen/chr21_phase3_start.pgen", ["vzs"]),
        ("vcf/apoe.vcf.gz", []),
        ("vcf/sample2.vcf.gz", []),
        ("vcf/example_gt_ds.vcf.gz", ["dosage=DS"]),
        ("vcf/dosage_10markers.vcf.gz", ["dosage=DS"]),
    ],
)
def test_genotypes_match_what_plink2_exports(data, plink2, bcftools, tmp_path, name, flags):
    path = data / name
    is_pgen = path.suffix == ".pgen"
    source = ["--pfile", path.with_suffix("")] if is_pgen else ["--vcf", path]
    plink2(*source, *flags, "--export", "vcf", "vcf-dosage=DS-force", "--out", tmp_path / "p")
    expected, alleles = [], []
    for line in (tmp_path / "p.vcf").read_text().splitlines():
        fields = line.split("\t")
        for number, alt in enumerate([] if line[0] == "#" else fields[4].split(","), 1):
            if "," in fields[4]:
                calls = [cell[:3].replace("|", "/").split("/") for cell in fields[9:]]
                expected.append(
                    [np.nan if "." in call else call.count(str(number)) for call in calls]
                )
            else:
                dosages = (cell.partition(":")[2] for cell in fields[9:])
                expected.append([np.nan if text in ("", ".") else float(text) for text in dosages])
            alleles.append((int(fields[1]), alt, fields[3]))
    genotypes = vt.GenotypeFiles(**{"pfile" if is_pgen else "vcf": path}).open()
    assert genotypes.variants.select("BP", "A1", "A2").rows() == alleles
    np.testing.assert_allclose(genotypes.read().T, expected, atol=1e-4)
    if not is_pgen:
        bcftools("view", "-Oz", "-o", tmp_path / "indexed.vcf.gz", path)
        bcftools("index", "-t", tmp_path / "indexed.vcf.gz")
        bcftools("view", "-Ob", "-o", tmp_path / "b.bcf", tmp_path / "indexed.vcf.gz")
        binary = vt.GenotypeFiles(vcf=tmp_path / "b.bcf").open()
        assert_frame_equal(binary.variants, genotypes.variants)
        np.testing.assert_allclose(binary.read(), genotypes.read(), atol=1e-6)


def test_dosage_scan_and_info_match_plink2(data, plink2, tmp_path):
    prefix = data / "pgen/example_dosage"
    pheno = noise(vt.GenotypeFiles(pfile=prefix).open(), tmp_path / "y.tsv")
    plink2(
        "--pfile",
        prefix,
        "--pheno",
        pheno,
        "--glm",
        "allow-no-covars",
        "omit-ref",
        "cols=+machr2",
        "--out",
        tmp_path / "p",
    )
    ours, theirs = vt.scan(prefix, pheno), read_glm(tmp_path / "p.y.glm.linear")
    assert_like_plink(ours, theirs)
    np.testing.assert_allclose(ours["INFO"], theirs["MACH_R2"].cast(float), rtol=1e-5)


VCF_HEADER = (
    "##fileformat=VCFv4.3\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\tc\n"
)


def write_vcf(path, *records):
    path.write_text(VCF_HEADER + "".join(record.replace(" ", "\t") + "\n" for record in records))
    return vt.GenotypeFiles(vcf=path)


def test_haploid_dosages_half_calls_and_odd_alleles(tmp_path):
    genotypes = write_vcf(
        tmp_path / "v.vcf",
        "chrX 1 . A G . . . GT:DS 1:0.9 0/1:1.25 0/1",
        "23 2 . I D . . . GT 0 ./1 1|1",
        "01 3 . A A . . . GT:DS 0/0:0 1/1:2.001 .",
    ).open()
    np.testing.assert_allclose(
        genotypes.read().T, [[1.8, 1.25, 1], [0, np.nan, 2], [0, 2, np.nan]], atol=1e-7
    )
    assert genotypes.variants["CHR"].to_list() == ["X", "X", "1"]
    assert genotypes.samples["SEX"].to_list() == [1, 2, 2]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 1 . A G . . . GT 0/0 0/1", "record 1: 2 samples where the header has 3"),
        ("1 1 . A G . . . GT 0/0 0/2 0/0", "names allele 2"),
        ("1 1 . A G . . . GT 0/0 0/1/1 0/0", "more than two alleles"),
        ("1 1 . A G . . . DS 0 2.5 1", "DS is 2.5"),
        ("X 1 . A G . . . DS 0 1 1", "who is haploid"),
        ("1 one . A G . . . GT 0/0 0/0 0/0", "POS is 'one'"),
        ("1 1 . A G . . . DP 1 2 3", "neither GT nor DS"),
    ],
)
def test_bad_vcf_records_are_named(tmp_path, record, message):
    with pytest.raises(vt.InputError, match=message):
        write_vcf(tmp_path / "v.vcf", record).open()


@pytest.mark.parametrize(
    ("stem", "suffix", "damage", "message"),
    [
        ("regenie/example", ".bed", lambda b: b[:-100], "truncated"),
        ("regenie/example", ".bed", lambda b: b"abc" + b[3:], "not a PLINK .bed"),
        (
            "regenie/example",
            ".bim",
            lambda b: b[: b.rindex(b"\n", 0, -1) + 1],
            "do not belong together",
        ),
        ("regenie/example", ".fam", lambda b: b + b"x\tx\t0\t0\t1\t-9\n", "do not belong together"),
        ("regenie/example", ".bgen", lambda b: b[:-100], "truncated"),
        ("regenie/example", ".bgen", lambda b: b[:16] + b"junk" + b[20:], "not a BGEN"),
        ("regenie/example", ".bgen", lambda b: b[:8] + b"\xff" * 8 + b[16:], "header claims"),
        ("regenie/example", ".pgen", lambda b: b[:-100], "truncated"),
        ("regenie/example", ".pgen", lambda b: b"abc" + b[3:], "not a .pgen"),
        ("regenie/example", ".psam", lambda b: b + b"x\tx\t1\t0\n", "another file set"),
        ("vcf/sample2", ".vcf.gz", lambda b: b[:-100], "truncated"),
    ],
)
def test_damaged_files_are_refused_on_opening(data, tmp_path, stem, suffix, damage, message):
    for path in data.glob(f"{stem}.*"):
        content = path.read_bytes()
        (tmp_path / path.name).write_bytes(
            damage(content) if path.name.endswith(suffix) else content
        )
    main = {".bim": ".bed", ".fam": ".bed", ".psam": ".pgen"}.get(suffix, suffix)
    with pytest.raises(vt.InputError, match=message):
        vt.scan(tmp_path / (stem.split("/")[1] + main), "unread.tsv")


def test_withdrawn_samples_are_dropped(data, tmp_path, notes):
    bgen = data / "bgen/example.8bits.bgen"
    lines = (data / "bgen/example.sample").read_text().splitlines()
    (tmp_path / "w.sample").write_text("\n".join([*lines[:2], "-1", "-2", *lines[4:]]))
    files = vt.GenotypeFiles(bgen=bgen, sample=tmp_path / "w.sample")
    assert vt.scan(files, noise(files.open(), tmp_path / "y.tsv"))["N"].max() == 498
    assert "2 samples that have withdrawn" in notes.text


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows[:1] + rows[2:], "line of types"),
        (lambda rows: [*rows[:5], ["s9", "s9"], *rows[6:]], "line 6: 2 fields"),
        (lambda rows: [*rows[:5], ["s9", "", "0"], *rows[6:]], "no ID"),
    ],
)
def test_a_damaged_sample_file_is_refused(data, tmp_path, edit, message):
    rows = [["ID_1", "ID_2", "missing"], ["0"] * 3, *([f"p{x}", f"p{x}", "0"] for x in range(500))]
    (tmp_path / "d.sample").write_text("".join("\t".join(row) + "\n" for row in edit(rows)))
    files = vt.GenotypeFiles(bgen=data / "bgen/example.8bits.bgen", sample=tmp_path / "d.sample")
    with pytest.raises(vt.InputError, match=message):
        files.open()


def test_arrays_out_of_range_are_refused():
    with pytest.raises(vt.InputError, match="between 0 and 2"):
        vt.scan(np.full((10, 2), 258), np.arange(10.0))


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
