"""Genotype files that use each format's rarer features, by PLINK 2, bcftools and `bgen`."""

import gzip

import numpy as np
from bgen import BgenWriter
from oracles import random_calls
from programs import program

from stand_ins.cohorts import write_bed

BGEN_FORMS = {
    "1bits": {"bits": 1},
    "8bits": {"bits": 8},
    "10bits": {"bits": 10},
    "16bits": {"bits": 16},
    "16bits.zstd": {"bits": 16, "compression": "zstd"},
    "32bits": {"bits": 32},
    "v11": {"bits": 16, "layout": 1},
}


def write_all_ploidies(folder, rng):
    chromosomes = np.repeat(["1", "X", "Y", "MT"], 150)
    male = np.arange(400) % 2 == 0
    calls = random_calls(rng, 400, 600, 0.01, maf=(0.1, 0.5))
    calls[:, ::15] = rng.random((400, 40)) < 0.005
    calls[0, ::15] = 1
    haploid = np.outer(male, chromosomes != "1") | (chromosomes == "MT")
    # The last few autosomal variants lack heterozygotes too, which breaks equilibrium.
    haploid[:, 145:150] = True
    calls[haploid] = 2 * np.ceil(calls[haploid] / 2)
    calls[np.outer(~male, chromosomes == "Y")] = np.nan
    source = folder / "pgen/source"
    write_bed(source, calls, fid=["0"] * 400, chromosome=chromosomes, sex=np.where(male, 1, 2))
    outputs = {
        "pgen/all_ploidy": ["--make-pgen", "vzs"],
        "bgen/all_ploidy_v13": ["--export", "bgen-1.3", "ref-first", "id-paste=iid"],
        "vcf/all_ploidy": ["--export", "vcf", "bgz", "id-paste=iid"],
    }
    for name, flags in outputs.items():
        program("plink2")("--bfile", source, *flags, "--out", folder / name)


def vcf_text(samples, records):
    """Each record is ALT, FORMAT and the samples' cells. The header has five lines."""
    header = [
        "##fileformat=VCFv4.2",
        "##contig=<ID=1>",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">',
    ]
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
    rows = [columns + samples]
    for at, (alt, fields, cells) in enumerate(records, 1):
        rows.append(["1", str(1000 * at), f"rs{at}", "A", alt, ".", ".", ".", fields, *cells])
    return "\n".join(header + ["\t".join(row) for row in rows]) + "\n"


def _call_record(rng, samples):
    alts = ["C", "G", "T"][: rng.choice([1, 1, 1, 2, 3])]
    separator = rng.choice(["/", "|"])
    alleles = rng.integers(len(alts) + 1, size=(samples, 2)).astype(str)
    alleles[rng.random(samples) < rng.uniform(0, 0.2)] = "."
    return ",".join(alts), "GT", [separator.join(pair) for pair in alleles]


def _dosage_record(rng, samples):
    calls = rng.binomial(2, rng.uniform(0.1, 0.9), samples)
    dosages = (calls + rng.laplace(0, rng.uniform(0.01, 0.2), samples)).clip(0, 2)
    texts = ["0/0", "0/1", "1/1"]
    return "G", "GT:DS", [f"{texts[round(dosage)]}:{dosage:.3f}" for dosage in dosages]


def write_vcfs(folder, rng):
    samples = [f"sample_{at}" for at in range(200)]
    for name, record in [("sample2", _call_record), ("example_gt_ds", _dosage_record)]:
        plain = folder / f"vcf/{name}.text"
        plain.write_text(vcf_text(samples, [record(rng, len(samples)) for _ in range(100)]))
        program("bcftools")("view", "-Oz", "-o", plain.with_suffix(".vcf.gz"), plain)
    imports = {
        "chr21_phase3_start": [folder / "vcf/sample2.vcf.gz", "--make-pgen", "vzs"],
        "example_dosage": [folder / "vcf/example_gt_ds.vcf.gz", "dosage=DS", "--make-pgen"],
    }
    for name, flags in imports.items():
        program("plink2")("--vcf", *flags, "--out", folder / "pgen" / name)


def write_bgen_depths(folder, rng):
    """One set of probabilities as a GEN file, and as BGEN in each form."""
    folder = folder / "bgen"
    samples = [f"sample_{at}" for at in range(500)]
    (folder / "example.sample").write_text("\n".join(["ID", "0", *samples]) + "\n")
    probabilities = rng.dirichlet([0.3, 0.3, 0.3], (30, 500))
    probabilities[1, 7] = np.nan
    with gzip.open(folder / "example.gen.gz", "wt") as file:
        for at, values in enumerate(np.nan_to_num(probabilities), 1):
            print("01", f"v{at}", f"rs{at}", 1000 * at, "A", "G", *values.ravel(), file=file)
    for name, form in BGEN_FORMS.items():
        with BgenWriter(
            folder / f"example.{name}.bgen",
            len(samples),
            samples=samples,
            compression=form.get("compression", "zlib"),
            layout=form.get("layout", 2),
        ) as writer:
            for at, values in enumerate(probabilities, 1):
                site = (f"v{at}", f"rs{at}", "01", 1000 * at, ["A", "G"])
                writer.add_variant(*site, values, bit_depth=form["bits"])


def write_bgen_ploidies(folder, rng):
    """Phased calls of up to four alleles, in samples with up to three copies."""
    samples = list("abcd")
    records = []
    with BgenWriter(folder / "bgen/complex.bgen", len(samples), samples=samples) as writer:
        for at, (count, ploidy) in enumerate([(2, 1), (2, 3), (3, 2), (4, 1), (4, 3)], 1):
            alleles = list("ACGT"[:count])
            calls = rng.integers(count, size=(len(samples), ploidy))
            certainties = np.eye(count)[calls].reshape(len(samples), -1)
            site = (f"v{at}", f"rs{at}", "1", 1000 * at, alleles)
            writer.add_variant(*site, certainties, ploidy=ploidy, phased=True)
            cells = ["|".join(call) for call in calls.astype(str)]
            records.append((",".join(alleles[1:]), "GT", cells))
    (folder / "bgen/complex.vcf").write_text(vcf_text(samples, records))


def write_bgen_haplotypes(folder, rng):
    with (
        BgenWriter(folder / "bgen/haplotypes.bgen", 4, samples=list("abcd")) as writer,
        (folder / "bgen/haplotypes.haps").open("w") as file,
    ):
        for at, haplotypes in enumerate(rng.integers(2, size=(6, 8)), 1):
            print(1, f"v{at}", f"rs{at}", at, "A", "G", *haplotypes, file=file)
            certainties = np.eye(2)[haplotypes].reshape(4, 4)
            writer.add_variant(f"v{at}", f"rs{at}", "1", at, ["A", "G"], certainties, phased=True)
