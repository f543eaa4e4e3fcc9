"""Headers, and their absence, that PLINK 2 and bcftools accept."""

import compression.zstd

import numpy as np
import pytest
import veritrait as vt
from polars.testing import assert_frame_equal
from vcfs import calls, write_vcf

COUNTS = [[0, 1, 2, 1], [2, 0, 0, 1]]
RECORDS = [("2", 10, "GT", calls(COUNTS[0])), ("7", 20, "GT", calls(COUNTS[1]))]


@pytest.mark.parametrize("flag", ["-Ob", "-Ou"])
def test_a_bcf_may_define_reserved_fields_any_way(tmp_path, bcftools, flag):
    meta = [
        '##INFO=<ID=AF,Number=1,Type=Float,Description="a, \\"b\\", ID=GT,IDX=1">',
        '##INFO=<ID=MQ,Number=1,Type=Integer,Description="">',
        '##INFO=<ID=1000G,Number=0,Type=Flag,Description="">',
        '##INFO=<ID=DS,Number=0,Type=Flag,Description="">',
        '##FORMAT=<ID=GP,Number=3,Type=Float,Description="">',
        '##FORMAT=<ID=AD,Number=.,Type=Integer,Description="">',
        "##contig=<ID=HLA-A*01:01,length=9>",
        "##source=one",
        "##source=two",
    ]
    text = write_vcf(tmp_path / "h.vcf", *RECORDS, meta=meta)
    # Removing a field leaves a gap among the header's numbers.
    bcftools("annotate", "-x", "INFO/MQ", flag, "-o", tmp_path / "h.bcf", text)
    genotypes = vt.GenotypeFiles(vcf=tmp_path / "h.bcf").open()
    assert genotypes.read().T.tolist() == COUNTS
    assert_frame_equal(genotypes.variants, vt.GenotypeFiles(vcf=text).open().variants)


@pytest.mark.parametrize("kind", ["Integer", "String"])
def test_a_bcf_dosage_need_not_be_a_float(tmp_path, bcftools, kind):
    meta = [f'##FORMAT=<ID=DS,Number=1,Type={kind},Description="">']
    text = write_vcf(tmp_path / "h.vcf", ("1", 5, "DS", ["2", ".", "1"]), meta=meta)
    bcftools("view", "-Ob", "-o", tmp_path / "h.bcf", text)
    dosages = vt.GenotypeFiles(vcf=tmp_path / "h.bcf").open().read()
    np.testing.assert_array_equal(dosages.T, [[2, np.nan, 1]])


def test_a_vcf_may_be_compressed_with_zstd(tmp_path):
    text = write_vcf(tmp_path / "h.vcf", *RECORDS).read_bytes()
    (tmp_path / "h.vcf.zst").write_bytes(compression.zstd.compress(text))
    assert vt.scan(tmp_path / "h.vcf.zst", np.arange(4.0), threads=1)["EAF"].to_list() == [
        0.5,
        0.375,
    ]


SAMPLES = {
    "fam": ("", "f s{0} 0 0 {1} -9"),
    "no phenotype": ("", "f\ts{0}\t0\t0\t{1}"),
    "more phenotypes": ("", "f  s{0} 0 0 {1} 1.5 2.5 3"),
    "comments": ("##made by hand\n# a note\n#IID SEX y\n", "s{0} {1} NA"),
}
VARIANTS = {
    "bim": ("", "{0}\tv{1}\t0\t{1}\tG\tA"),
    "no map": ("", "{0} v{1} {1} G A"),
    "comments": ("##source=x\n", "{0} v{1} 0.5 {1} G A"),
    "reordered": (
        "##source=x\n#CHROM\tID\tALT\tREF\tPOS\tINFO\n",
        "{0}\tv{1}\tG\tA\t{1}\tA=1;B=2,3",
    ),
}


@pytest.mark.parametrize(
    ("samples", "variants"), list(zip(SAMPLES.values(), VARIANTS.values(), strict=True))
)
@pytest.mark.parametrize("suffixes", ["pgen psam pvar", "pgen fam bim", "bed fam bim"])
def test_sample_and_variant_files_are_read_as_plink_reads_them(
    tmp_path, plink2, samples, variants, suffixes
):
    main, sample_file, variant_file = (tmp_path / f"h.{suffix}" for suffix in suffixes.split())
    make = "--make-bed" if main.suffix == ".bed" else "--make-pgen"
    plink2("--vcf", write_vcf(tmp_path / "h.vcf", *RECORDS), make, "--out", tmp_path / "made")
    main.write_bytes((tmp_path / f"made{main.suffix}").read_bytes())
    sample_file.write_text(
        samples[0] + "".join(samples[1].format(at, 1 + at % 2) + "\n" for at in range(4))
    )
    variant_file.write_text(
        variants[0] + "".join(variants[1].format(*x[:2]) + "\n" for x in RECORDS)
    )
    files = ["--pgen", main, "--psam", sample_file, "--pvar", variant_file]
    plink2(*files, "--no-psam-pheno", "--make-pgen", "--out", tmp_path / "tidy")
    ours = vt.GenotypeFiles(**{"bfile" if main.suffix == ".bed" else "pfile": main}).open()
    theirs = vt.GenotypeFiles(pfile=tmp_path / "tidy").open()
    assert ours.read().T.tolist() == COUNTS
    assert ours.samples["SEX"].to_list() == [1, 2, 1, 2]
    assert_frame_equal(ours.variants, theirs.variants)
    assert_frame_equal(ours.samples, theirs.samples)
