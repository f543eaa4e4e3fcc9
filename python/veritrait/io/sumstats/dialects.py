"""What programs and consortia call their columns.

Headings are listed in order of preference. Case and punctuation do not matter, but for a colon,
and * stands for any text.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl

from veritrait.io.sumstats.packed import unpack_htp, unpack_vcf

ALLELES = {
    "A1": "effect_allele EA tested_allele test_allele coded_allele assessed_allele counted_allele "
    "eff_allele effect_all allele_effect inc_allele risk_allele",
    "A2": "other_allele NEA OA non_effect_allele noncoded_allele non_eff_allele non_tested_allele "
    "allele_other dec_allele non_risk_allele",
    # By convention alone, the first of each of these pairs has the effect.
    "ALLELE1": "A1 allele1",
    "ALLELE2": "A2 allele0 allele2 A0 omitted AX",
    "ALT": "ALT ALT1 alt_allele alternate_allele alternative_allele",
    "REF": "REF ref_allele reference_allele",
}
TEXT = ALLELES | {
    "CHR": "CHR chrom chromosome chr_name chr_id hg*chr chr_hg* chr_b3* chrom_b3* chromosome_b3*",
    "SNP": "SNP ID marker_name marker_id snp_id variant_id marker variant snp_name chr:pos "
    "chr:position chr:bp cptid",
    "RSID": "rsid rsids rs rs_number",
    "VARIANT": "",  # CHR:POS:REF:ALT, with effects for ALT
    "TRAIT": "trait phenotype pheno phenocode trait_id phenotype_id molecular_trait_id accession",
    "ANCESTRY": "ancestry population pop ethnicity",
    "STRATUM": "stratum strata sex tissue",
    "TEST": "test",
    "MODEL": "effect_type genetic_model inheritance model",
    "DOMINANT": "is_dominant",
    "RECESSIVE": "is_recessive",
    "HAPLOTYPE": "is_haplotype",
    "DIPLOTYPE": "is_diplotype",
    "INTERACTION": "is_interaction",
    "CRITERIA": "inclusion_criteria",
    "UNRELIABLE": "low_confidence low_confidence_variant",
    # Cells that hold several values, for `Dialect.unpack`.
    "FORMAT": "",
    "STUDY": "",
    "DETAILS": "",
}
NUMBERS = {
    "BP": "BP POS base_pair_location position chr_position bpos base_pair_position GENPOS pos_hg* "
    "pos_b3* pos_grch* bp_hg* bp_b3* position_hg* position_b3* position_grch*",
    "EAF": "EAF effect_allele_frequency effect_allele_freq allelefrequency_effect effect_af "
    "freq_effect_allele freq_tested_allele coded_allele_frequency EA_freq freq_EA",
    "EAF_CASES": "EAF_CASES FCAS F_A af_cases af_case",
    "EAF_CONTROLS": "EAF_CONTROLS FCON F_U af_controls af_ctrl",
    "AC": "",
    "MAF": "MAF minor_AF minor_allele_frequency",
    "N": "N OBS_CT NMISS total_sample_size sample_size N_total total_N n_samples n_analyzed weight",
    "N_CASE": "N_case N_cases num_cases NCAS Nca",
    "N_CONTROL": "N_ctrl N_control N_controls num_controls NCON Nco",
    "N_EFFECTIVE": "Neff N_effective effective_N",
    "N_EFFECTIVE_HALF": "Neff_half NEFFDIV2",
    "BETA": "BETA effect b log_OR effect_weight effect_size log_odds",
    "OR": "OR odds_ratio hazard_ratio HR",
    "SE": "SE std_err standard_error log_OR_SE se_beta beta_se std_error",
    "L95": "L95 ci_lower OR_95L beta_95L",
    "U95": "U95 ci_upper OR_95U beta_95U",
    "Z": "Z z_score z_stat z_value t_stat stat",
    "P": "P p_value p_val",
    "LOG10P": "LOG10P neg_log_10_p_value neg_log10_p neglog10_pval mlog10p minus_log10_pval "
    "minus_log10_p log10_p_value log10_pval",
    "LNP": "ln_p ln_pval ln_p_value",
    "LOGP": "log_p log_pval log_p_value mlogp neg_log_p LP",  # to an unknown base
    "INFO": "INFO imputation_info IMPINFO info_score imputation_quality MACH_R2 Rsq",
    **{f"COPIES_{count}": f"dosage_{count}_weight" for count in range(3)},
}
COMMON = TEXT | NUMBERS
FREQUENCY = "frq freq af frequency allele_frequency"
"""Alone, of the effect allele. Beside an allele's heading, as in FRQ_A2, of that allele."""


@dataclass(frozen=True)
class Dialect:
    name: str
    marks: str
    """Headings that together identify it. A comma separates alternatives."""
    reading: str
    """For the manual."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """For each role, in place of the common ones."""
    stated: Mapping[str, str] = field(default_factory=dict)
    """Patterns that find a role's one value in the header or above it."""
    analyses: str = ""
    """Which to prefer, where each has columns of its own, such as beta_meta and beta_EUR."""
    chromosomes: Mapping[str, str] = field(default_factory=dict)
    unpack: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    row: str = ""
    """If the file has no header: a pattern for its first row. `marks` then names the columns."""


SSF_NUMBERS = {"25": "MT"}
FLOAT = r"-?[\d.,]+([eE][-+]?\d+)?"

DIALECTS = [
    Dialect(
        "GWAS Catalog, harmonised",
        "hm_effect_allele hm_other_allele",
        "Only the `hm_` variants, alleles and effects",
        {
            **{"CHR": "hm_chrom", "BP": "hm_pos", "SNP": "hm_variant_id", "RSID": "hm_rsid"},
            **{"A1": "hm_effect_allele", "A2": "hm_other_allele", "Z": "", "REF": ""},
            **{"BETA": "hm_beta", "OR": "hm_odds_ratio", "EAF": "hm_effect_allele_frequency"},
            **{"L95": "hm_ci_lower", "U95": "hm_ci_upper"},
        },
        chromosomes=SSF_NUMBERS,
    ),
    Dialect(
        "GWAS Catalog, GWAS-SSF",
        "chromosome base_pair_location",
        "Chromosome 25 is MT",
        {"SNP": "rsid SNP variant_id", "RSID": ""},
        chromosomes=SSF_NUMBERS,
    ),
    Dialect(
        "GWAS-VCF",
        "CHROM POS REF ALT FORMAT",
        "Effects are for ALT. `--field STUDY=` picks among several",
        {"FORMAT": "FORMAT", "DETAILS": "INFO", "INFO": "", "UNRELIABLE": "FILTER"},
        stated={
            "N": r"TotalSamples=(\d+)",
            "N_CASE": r"TotalCases=(\d+)",
            "N_CONTROL": r"TotalControls=(\d+)",
        },
        unpack=unpack_vcf,
    ),
    Dialect(
        "FinnGen",
        "ref alt mlogp sebeta",
        "Effects are for `alt`. Any of a row's `rsids` may match",
        {"LOG10P": "mlogp", "LOGP": ""},
        chromosomes=SSF_NUMBERS,
    ),
    Dialect(
        "FinnGen and COVID-19 HGI meta-analyses",
        "all_inv_var_meta_beta",
        "The meta-analysis of all cohorts",
        {
            "EAF": "all_meta_AF",
            "N": "all_meta_sample_N",
            "N_CASE": "cases",
            "N_CONTROL": "controls",
        },
        analyses="all_inv_var_meta",
    ),
    Dialect(
        "Neale lab",
        "variant minor_allele minor_AF",
        "Effects are for the last allele of `variant`. Rows of low confidence are dropped",
        {"VARIANT": "variant", "N": "n_complete_samples", "AC": "AC"},
    ),
    Dialect(
        "Pan-UKB",
        "ref alt low_confidence_*, ref alt beta_meta*",
        "`meta_hq`, else `meta`, else the only ancestry. `--field BETA=beta_EUR` picks another",
        analyses="meta_hq meta",
    ),
    Dialect(
        "PGC daner",
        "FRQ_A_* FRQ_U_*",
        "N is `Nca` plus `Nco`, or the numbers in those two headings",
        {"EAF_CASES": "FRQ_A_*", "EAF_CONTROLS": "FRQ_U_*"},
        stated={"N_CASE": r"(?i)FRQ_A_(\d+)", "N_CONTROL": r"(?i)FRQ_U_(\d+)"},
    ),
    Dialect(
        "PGC",
        "FCAS FCON, FCON IMPINFO",
        "N is `NCAS` plus `NCON`, or the numbers above the header",
        stated={"N_CASE": r'##nCase="?(\d+)', "N_CONTROL": r'##nControl="?(\d+)'},
    ),
    Dialect(
        "GIANT",
        "Freq_Tested_Allele*, Freq*HapMap*",
        "The frequency may be a reference panel's",
        {"EAF": "Freq_Tested_Allele* Freq*HapMap*"},
    ),
    Dialect(
        "deCODE",
        "Name effectAllele ImpMAF",
        "`ImpMAF` is only the minor allele's frequency. The allele `!` is any other",
        {"SNP": "Name", "MAF": "ImpMAF"},
    ),
    Dialect(
        "MTAG",
        "mtag_beta, mtag_z, mtag_pval",
        "The `mtag_` results. `Z` and `N` are its input's, and are not used",
        {"BETA": "mtag_beta", "SE": "mtag_se", "Z": "mtag_z", "P": "mtag_pval", "N": ""}
        | {"EAF": "meta_freq FRQ freq", "OR": ""},
    ),
    Dialect(
        "SAIGE",
        "AF_Allele2 Allele1, AC_Allele2 Allele1, Allele2 Tstat var, Allele2 Tstat varT",
        "Effects are for `Allele2`. `Tstat` is not a z score",
        {"ALLELE1": "Allele2", "ALLELE2": "Allele1", "Z": ""},
    ),
    Dialect(
        "METAL",
        "MarkerName Allele1 Allele2 Direction",
        "Effects are for `Allele1`. `Weight` is N, and `log(P)` is to base 10",
        {"LOG10P": "log(P)", "LOGP": ""},
    ),
    Dialect(
        "regenie --htp",
        "Effect LCI_Effect UCI_Effect",
        "`Effect` is an odds ratio where there are controls. BETA and SE are those in `Info`",
        {"SNP": "Name", "TEST": "Model", "MODEL": "", "DETAILS": "Info", "INFO": ""}
        | {"EAF": "AAF", "L95": "LCI_Effect", "U95": "UCI_Effect"},
        unpack=unpack_htp,
    ),
    Dialect("regenie", "GENPOS ALLELE0 ALLELE1 TEST", "Effects are for `ALLELE1`"),
    Dialect(
        "BOLT-LMM",
        "P_BOLT_LMM*, P_BOLT_LMM, P_LINREG",
        "The best of its P values",
        {"P": "P_BOLT_LMM P_BOLT_LMM_INF P_LINREG"},
    ),
    Dialect("fastGWA", "A1 A2 AF1", "Effects are for `A1`"),
    Dialect("PLINK 2", "A1 OBS_CT", "Effects are for `A1`, which may be REF"),
    Dialect("PLINK 1", "A1 NMISS, A1 F_A F_U", "Effects are for `A1`"),
    Dialect("PLINK meta-analysis", "N P(R) Q I", "`N` counts studies, and is not used", {"N": ""}),
    Dialect(
        "GEMMA",
        "rs ps allele1 allele0",
        "Effects are for `allele1`. `n_miss` is not N",
        {"BP": "ps", "P": "p_wald p_lrt p_score", "N": "n_obs"},
    ),
    Dialect(
        "SNPTEST",
        "alleleA alleleB frequentist_add_pvalue",
        "Effects are for `alleleB`, from the additive test",
        {"ALLELE1": "alleleB", "ALLELE2": "alleleA", "N": "all_total", "MAF": "all_maf"}
        | {"BETA": "frequentist_add_beta_1", "SE": "frequentist_add_se_1"}
        | {"P": "frequentist_add_pvalue"},
    ),
    Dialect(
        "EPACTS",
        "MARKER_ID NS AC",
        "Effects are for the second allele of `MARKER_ID`",
        {"VARIANT": "MARKER_ID", "BP": "BEGIN BEG", "N": "NS", "AC": "AC", "Z": "TSTAT ZSTAT"},
    ),
    Dialect(
        "PGS Catalog, harmonised",
        "hm_chr hm_pos",
        "The `hm_` positions and IDs, never the author's positions",
        {"CHR": "hm_chr", "BP": "hm_pos", "RSID": "hm_rsID", "SNP": "rsID"}
        | {"ALLELE2": "hm_inferOtherAllele"},
    ),
    Dialect(
        "PGS Catalog",
        "effect_allele effect_weight, effect_allele dosage_1_weight",
        "Dominant, recessive and per-genotype weights are scored as such",
    ),
    Dialect(
        "PRS-CS",
        "CHR SNP BP A1 A2 BETA",
        "No header: these are its columns",
        row=rf"(chr)?(\d+|X) \S+ \d+ [ACGT]+ [ACGT]+ {FLOAT}",
    ),
    Dialect(
        "PLINK --score",
        "SNP A1 BETA",
        "No header: these are its columns",
        row=rf"\S+ [ACGT]+ {FLOAT}",
    ),
]
PLAIN = Dialect("", "", "")
"""Any other table."""
