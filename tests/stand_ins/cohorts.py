"""Genotypes with traits: a colony of mice, a small study, and a panel in LD."""

import numpy as np
import polars as pl
from bed_reader import to_bed
from oracles import random_calls
from pedigrees import families, polygenic
from programs import program


def write_bed(prefix, calls, **properties):
    samples, variants = calls.shape
    ids = [f"A0480{at:05}" for at in range(samples)]
    defaults = {
        "fid": ids,
        "iid": ids,
        "chromosome": ["1"] * variants,
        "sid": [f"rs{at}" for at in range(variants)],
        "bp_position": 10_000 * np.arange(1, variants + 1),
        "allele_1": ["A"] * variants,
        "allele_2": ["G"] * variants,
    }
    to_bed(f"{prefix}.bed", calls, defaults | properties)
    return pl.DataFrame({"FID": ids, "IID": ids})


def with_gaps(rng, values, share):
    return pl.Series(np.where(rng.random(len(values)) < share, np.nan, values), nan_to_null=True)


def link(rng, calls, chance):
    """Puts neighbours in LD, by letting each call repeat the one before it."""
    for at in range(1, calls.shape[1]):
        repeats = rng.random(len(calls)) < chance
        calls[repeats, at] = calls[repeats, at - 1]


def write_mice(folder, rng):
    """Litters of unequal size, so that each principal component stands clear of the next."""
    calls, litter, _ = families(rng, 120, 40, 2400)
    litter_sizes = np.maximum(40 * 0.9 ** np.arange(120), 3)
    born = np.arange(len(calls)) % 40 < litter_sizes[litter]
    calls = calls[born]
    count = len(calls)
    link(rng, calls, 0.4)
    chromosomes = np.repeat([*map(str, range(1, 20)), "X"], 120)
    male = rng.random(count) < 0.5
    calls[np.ix_(male, chromosomes == "X")] &= 2
    # A few assays call no heterozygotes, which breaks Hardy-Weinberg equilibrium.
    calls[:, 5::400] &= 2
    prefix = folder / "mice/mice"
    ids = write_bed(prefix, calls, chromosome=chromosomes, sex=np.where(male, 1, 2))

    def trait():
        return polygenic(rng, calls, rng.choice(2280, 300)) + rng.normal(size=count) + 0.5 * male

    on_seven = np.flatnonzero(chromosomes == "7")
    coat = np.where(rng.random(count) < 0.1, "sand", "black")
    albino = (calls[:, on_seven[60]] == 2) & (rng.random(count) < 0.9)
    hdl = trait() + 1.5 * calls[:, 50]
    triglycerides = trait()
    columns = {
        "GENDER": np.where(male, "M", "F"),
        "CoatColour": np.where(albino, "albino", coat),
        "Biochem.Date.Season": rng.choice(["spring", "summer", "autumn", "winter"], count),
        "Biochem.Age": with_gaps(rng, rng.integers(55, 80, count), 0.03),
        "Biochem.HDL": with_gaps(rng, hdl, 0.1),
        "Biochem.Triglycerides": with_gaps(rng, triglycerides, 0.3),
        "Biochem.Tot.Cholesterol": hdl + triglycerides + rng.normal(size=count),
        "Obesity.BMI": trait(),
        "Obesity.BodyLength": trait(),
        "Obesity.EndNormalBW": trait(),
    }
    table = ids.with_columns(pl.Series(name, values) for name, values in columns.items())
    table.write_csv(f"{prefix}.pheno.tsv", separator="\t", null_value="NA")
    _write_plink_results(folder, table)


def _write_plink_results(folder, table):
    pheno = folder / "sumstats/pheno.tsv"
    table.select(
        "FID",
        "IID",
        HDL="Biochem.HDL",
        ALBINO=(pl.col("CoatColour") == "albino") + 1,
        MALE=(pl.col("GENDER") == "M") + 0,
        WEIGHT="Obesity.EndNormalBW",
    ).write_csv(pheno, separator="\t", null_value="NA")
    flags = ["--bfile", folder / "mice/mice", "--chr", 7, "--pheno", pheno]
    flags += ["--covar", pheno, "--covar-name", "MALE,WEIGHT"]
    out = folder / "sumstats/mice_chr7"
    program("plink2")(*flags, "--pheno-name", "HDL,ALBINO", "--glm", "--out", out)
    program("plink1.9")(*flags, "--linear", "--ci", 0.95, "--out", f"{out}_p19")


def write_regenie_example(folder, rng):
    folder = folder / "regenie"
    prefix = folder / "example"
    calls = random_calls(rng, 500, 300, maf=(0.1, 0.5))
    ids = write_bed(prefix, calls, pheno=rng.normal(size=500))
    exports = ["--make-pgen", "--export", "bgen-1.2", "bits=8", "id-paste=iid"]
    program("plink2")("--bfile", prefix, *exports, "--out", prefix)
    tables = {
        "phenotype": {name: rng.normal(size=500) for name in ("Y1", "Y2")},
        "phenotype_bin_wNA": {
            name: with_gaps(rng, rng.random(500) < 0.3, 0.02).cast(int) for name in ("Y1", "Y2")
        },
        "covariates_wBin": {"V1": rng.normal(size=500), "V2": rng.choice(["urban", "rural"], 500)},
    }
    for name, columns in tables.items():
        table = ids.with_columns(**columns)
        table.write_csv(folder / f"{name}.txt", separator=" ", null_value="NA")
    ids[3:9].write_csv(folder / "fid_iid_to_remove.txt", separator=" ", include_header=False)
    (folder / "snplist_rm.txt").write_text("rs2\nrs17\nrs250\n")


def write_ld_panel(folder, rng):
    folder = folder / "1kg_chr22"
    calls = random_calls(rng, 378, 1500)
    link(rng, calls, 0.8)
    centimorgans = rng.exponential(0.01, 1500).cumsum().round(4)
    write_bed(folder / "1000G_eur_chr22", calls, cm_position=centimorgans)
    stats = pl.DataFrame({"SNP": [f"rs{at}" for at in range(1500)], "P": rng.random(1500) ** 8})
    stats.write_csv(folder / "ukb_height_chr22.fastGWA.gz", separator="\t", compression="gzip")
