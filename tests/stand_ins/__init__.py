"""Generated files that stand in for the reference data, under the same names.

None is written by Veritrait's own writers, so reading them tests it against other programs.
"""

import numpy as np

from stand_ins import cohorts, formats, sumstats

FOLDERS = ["1kg_chr22", "bgen", "ldsc", "mice", "pgen", "proxy_chr22", "regenie", "sumstats", "vcf"]


def write(folder):
    for name in FOLDERS:
        (folder / name).mkdir()
    writers = [
        cohorts.write_mice,
        cohorts.write_regenie_example,
        cohorts.write_ld_panel,
        formats.write_all_ploidies,
        formats.write_vcfs,
        formats.write_bgen_depths,
        formats.write_bgen_ploidies,
        formats.write_bgen_haplotypes,
        sumstats.write_bone_density,
    ]
    for writer in writers:
        writer(folder, np.random.default_rng(0))
