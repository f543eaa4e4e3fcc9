"""The files that the genotype benchmarks run on. Each is made once and kept."""

import os
import shutil
import subprocess
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pgenlib
import polars as pl
import veritrait as vt

SPACING = 588
MISSING_SHARES = [0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.65, 0.8]


@dataclass(frozen=True)
class Shape:
    samples: int
    variants: int
    missing: float = 0.0
    least_maf: float = 0.02
    """MAF is log-uniform from here to 0.5, so the default gives a median of 0.1."""

    ld_reach: float = 1.0
    """How far LD extends, relative to that of Europeans. Clumping is slower where it is short."""

    def model(self) -> dict:
        genotypes = {"variants": self.variants, "maf": [self.least_maf, 0.5], "spectrum": "neutral"}
        genotypes |= {
            "ld": True,
            "spacing": round(SPACING / self.ld_reach),
            "chromosomes": 1,
            "missing": self.missing,
        }
        genetic = {"variants": ["causal"], "heritability": 0.1, "parents": {"age": 0.2, "PC1": 0.1}}
        traits = {
            "age": {"role": "covariate"},
            "sex": {"role": "covariate", "prevalence": 0.5},
            "array": {"role": "covariate", "prevalence": 0.1},
            "PC": {"role": "covariate", "copies": 20},
            "y": genetic | {"copies": 32},
            "part": genetic | {"copies": len(MISSING_SHARES)},
            "case": genetic | {"prevalence": 0.05},
        }
        gaps = [
            {"traits": [f"part{at}"], "share": share} for at, share in enumerate(MISSING_SHARES, 1)
        ]
        sets = {"causal": self.variants // 100}
        return {
            "samples": self.samples,
            "genotypes": genotypes,
            "variant_sets": sets,
            "traits": traits,
            "missing": gaps,
        }


def bed(shape: Shape, work: Path) -> Path:
    """A PLINK 1 file set, with the tables `.covar`, `.one`, `.many`, `.partial`, `.binary`."""
    prefix = work / "_".join(map(str, astuple(shape)))
    if not Path(f"{prefix}.binary.tsv").exists():
        cohort = vt.simulate(shape.model(), out=prefix)
        variants = pl.read_csv(
            f"{prefix}.bim",
            separator="\t",
            has_header=False,
            new_columns=["CHR", "SNP", "CM", "BP", "A1", "A2"],
        )
        variants = variants.with_columns((pl.col("BP") * shape.ld_reach).cast(int))
        variants.write_csv(f"{prefix}.bim", separator="\t", include_header=False)
        ids = ["FID", "IID"]
        traits = cohort.phenotypes
        tables = {
            "covar": cohort.covariates,
            "one": traits.select(*ids, "y1"),
            "many": traits.select(*ids, "^y.*$"),
            "partial": traits.select(*ids, "^part.*$"),
            "binary": traits.select(*ids, pl.col("case") + 1),
        }
        for name, table in tables.items():
            table.write_csv(
                f"{prefix}.{name}.tsv", separator="\t", null_value="NA", float_precision=6
            )
    return prefix


def converted(prefix: Path, kind: str) -> Path:
    """The cohort in another format. `dosage` and `bgen` blur a tenth of the calls."""
    out = Path(f"{prefix}_{kind}")
    suffix = {"pgen": "pgen", "dosage": "pgen", "bgen": "bgen", "vcf": "vcf.gz"}[kind]
    if Path(f"{out}.{suffix}").exists():
        return out
    if kind == "bgen":
        source = ["--pfile", converted(prefix, "dosage")]
        source += ["--export", "bgen-1.2", "bits=8", "ref-first"]
    elif kind == "vcf":
        source = ["--bfile", prefix, "--export", "vcf", "bgz", "id-paste=iid"]
    else:
        source = ["--bfile", prefix, "--make-pgen"]
    subprocess.run(["plink2", *source, "--out", out], check=True, capture_output=True)
    if kind == "dosage":
        _write_dosages(prefix, out)
    return out


def with_real_ld(prefix: Path, shape: Shape) -> Path:
    """The cohort, with each person's calls those of a random European of 1000 Genomes."""
    out = Path(f"{prefix}_real")
    if Path(f"{out}.fam").exists():
        return out
    panel = Path(os.environ["VERITRAIT_DATA"], "1kg_chr22/1000G_eur_chr22")
    counts = vt.GenotypeFiles(bfile=panel).open().read(np.arange(shape.variants)).T
    codes = np.select([counts == 2, counts == 1, counts == 0], [0, 2, 3], 1).astype(np.uint8)
    people = np.random.default_rng(0).integers(codes.shape[1], size=(4, shape.samples // 4))
    with Path(f"{out}.bed").open("wb") as file:
        file.write(b"\x6c\x1b\x01")
        for variant in codes:
            file.write(sum(variant[people[at]] << 2 * at for at in range(4)))
    for suffix in ("bim", "fam"):
        shutil.copy(f"{prefix}.{suffix}", f"{out}.{suffix}")
    return out


def _write_dosages(prefix: Path, out: Path) -> None:
    genotypes = vt.GenotypeFiles(bfile=prefix).open()
    rng = np.random.default_rng(0)
    samples = len(genotypes.samples)
    variants = len(genotypes.variants)
    with pgenlib.PgenWriter(
        f"{out}.pgen".encode(), samples, variants, False, dosage_present=True
    ) as writer:
        for variant in range(variants):
            dosages = genotypes.read(variant)[:, 0]
            blurred = rng.integers(samples, size=samples // 10)
            moved = dosages[blurred] + rng.laplace(0, 0.05, len(blurred))
            dosages[blurred] = np.abs(2 - np.abs(2 - moved))
            writer.append_dosages(np.nan_to_num(dosages, nan=-9))
