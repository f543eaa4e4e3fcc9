"""The methods paragraph, written to be pasted into a paper as it is."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from veritrait._core import __version__
from veritrait.loci.coloc import BOTH_TRAITS, ONE_TRAIT
from veritrait.loci.credible import COVERAGE
from veritrait.loci.susie import LEAST_PURITY
from veritrait.report.wording import REFERENCES, counted, listed, small
from veritrait.study.result import Approach, Study, percent
from veritrait.study.whose import CONVINCING


@dataclass(frozen=True)
class Methods:
    paragraph: str
    references: dict[str, str]
    """Those that the paragraph cites."""


def methods(study: Study, variants: int) -> Methods:
    sentences = [
        *_target(study),
        *_proxy(study),
        *_scans(study, variants),
        *_whole_genome(study),
        *_correction(study),
        *_loci(study),
        *_follow_up(study),
        *_genes(study),
        f"Analyses used Veritrait {__version__} with seed {study.record['seed']}.",
    ]
    paragraph = " ".join(sentences)
    return Methods(paragraph, {key: text for key, text in REFERENCES.items() if key in paragraph})


def _target(study: Study) -> Iterator[str]:
    gain = study.gain
    kind = "binary target" if study.approach.binary else "target"
    transformed = ", and was rank-inverse-normal transformed" * study.approach.rank_normalised
    yield (
        f"The {kind} trait, {study.target}, was measured in {gain.labelled:,} of "
        f"{gain.labelled + gain.unlabelled:,} genotyped samples{transformed}."
    )


def _proxy(study: Study) -> Iterator[str]:
    approach = study.approach
    if approach.learnt:
        yield (
            "A proxy was predicted for every sample from "
            f"{counted(int(study.inputs['USED'].sum()), 'other trait')} by "
            f"{_proxy_model(approach)}, cross-fitted in five folds, "
            "with the same patterns of missing inputs imposed on measured and unmeasured samples."
        )
    if approach.combined:
        outside = str(approach.outside).split(", ")
        existing = f"the existing prediction{'s' * (len(outside) > 1)} {listed(outside)}"
        if approach.learnt:
            yield f"The final proxy was a weighted sum of this and of {existing}."
        else:
            yield f"Its proxy was a weighted sum of {existing}."
    elif approach.outside:
        yield f"An existing prediction, {approach.outside}, served as its proxy."
    if approach.upstream_only:
        yield (
            "Each fold used only the traits that bidirectional Mendelian randomisation in the "
            "other folds placed upstream of the target."
        )
    if not approach.set_aside:
        yield (
            f"After covariates, the proxy explained {study.gain.r2:.0%} of the target's variance "
            "in the measured samples."
        )


def _proxy_model(approach: Approach) -> str:
    if approach.own_imputer:
        return "a custom model"
    models = []
    if approach.column_models:
        models.append("a multivariate normal model with gradient-boosted trees on its residuals")
    if approach.networks:
        models.append("a denoising autoencoder")
        if approach.sharing > 1:
            models[-1] += f" that was shared with {counted(approach.sharing - 1, 'other target')}"
    return f"{', blended with '.join(models)}, trained by copy-masking (An et al. 2023)"


def _scans(study: Study, variants: int) -> Iterator[str]:
    approach = study.approach
    filters = approach.filters
    limits = {
        "minor allele frequency ≥": filters.maf,
        "minor allele count ≥": filters.mac,
        "missingness ≤": filters.geno,
        "INFO ≥": filters.min_info,
        "Hardy-Weinberg P ≥": filters.hwe,
    }
    # A lower limit of 0 drops nothing, but an upper one is the strictest.
    applied = {name: x for name, x in limits.items() if x or (x == 0 and name.endswith("≤"))}
    kept = [f"{name} {small(value)}" for name, value in applied.items()]
    sentence = f"We tested {variants:,} variants"
    if kept:
        sentence += f" with {listed(kept)}"
    # A categorical covariate has a column NAME=LEVEL for each level.
    named = (name.partition("=")[0] for name in approach.covariates)
    covariates = [name for name in dict.fromkeys(named) if name not in approach.components]
    if approach.components:
        covariates.append(counted(len(approach.components), "genotype principal component"))
    if covariates:
        sentence += f", adjusting for {listed(covariates)}"
    yield f"{sentence}."
    if filters.hwe is None or not approach.hwe_on_x:
        where = "" if filters.hwe is None else " on X"
        yield (
            f"No Hardy-Weinberg filter was applied{where}, as departures were too widespread to "
            "indicate faulty calls."
        )
    if approach.components:
        yield (
            "The components were those on which the odd and the even chromosomes agreed, and on "
            "which the target, a predictor or being measured depended."
        )


def _whole_genome(study: Study) -> Iterator[str]:
    if study.inflated:
        yield "Relatedness or population structure was detected and was not corrected for."
    if not study.mixed:
        return
    model = "a whole-genome regression with a mixture-of-normals prior (Loh et al. 2015)"
    if study.approach.exact_model:
        model = "an exact linear mixed model (Zhou and Stephens 2012)"
    is_structured = study.distant_ld and study.distant_ld.shows_structure
    purpose = "allow for relatedness and population structure" if is_structured else "gain power"
    markers = "" if study.weights is None else f" to {counted(len(study.weights), 'variant')}"
    yield (
        f"To {purpose}, every test used {model}, fitted{markers} with each chromosome left out "
        "in turn."
    )
    if study.heritability:
        value, se = study.heritability
        scale = " on the observed scale" * study.approach.binary
        yield f"The target's SNP heritability{scale} was {value:.2f} (SE {se:.2f})."


def _correction(study: Study) -> Iterator[str]:
    approach = study.approach
    if approach.is_observed:
        why = "did not improve precision"
        if not study.checks["PASSED"][0]:
            why = "did not allow a valid correction"
        yield f"The proxy {why}, so effects were estimated in the measured samples alone."
    elif approach.set_aside:
        yield (
            "The proxy failed a genome-wide comparison of measured and unmeasured samples, so "
            "effects were estimated without it."
        )
    else:
        yield (
            "Each variant's effect on the target was estimated as its effect on the prediction in "
            "all samples plus its effect on the prediction's residual in the measured samples "
            "(McCaw et al. 2024), with saddlepoint P values if the residuals were not normal. "
            f"This gave an effective sample size of {study.gain.effective_n:,.0f}."
        )
    if approach.drivers and not approach.is_observed:
        yield (
            f"Being measured depended on {listed(approach.drivers)}; the resulting bias was "
            "cancelled by rescaling the residual's scan and borrowing from "
            f"{'that trait' if len(approach.drivers) == 1 else 'those traits'} in all samples."
        )
    if not study.checks["PASSED"][-1]:
        yield (
            "Measured and unmeasured samples differed genetically in a way that the other traits "
            "did not explain, and loci where they differed were left unresolved."
        )
    yield f"The genomic inflation factor was {study.lambdas['corrected']:.2f}."


def _loci(study: Study) -> Iterator[str]:
    approach = study.approach
    clumping = approach.clumping
    yield (
        f"Variants were clumped (P < {small(clumping.p1)}, r² > {clumping.r2:g}, "
        f"{clumping.kb:,g} kb), and the clumps were reduced to independent signals by stepwise "
        "conditional analysis within each chromosome."
    )
    rules = [f"it reached P < {small(5e-8)} for the target"]
    if study.trusted and not approach.drivers and not approach.is_observed:
        rules.append("it did so in the measured samples alone and kept P < 0.05 with the proxy")
    rules.append(
        f"it passed a false discovery rate of {percent(approach.fdr)} in a test that allowed for "
        "its selection by another scan, such as the proxy's"
    )
    yield f"A signal was confirmed if {', or if '.join(rules)}."
    if not approach.set_aside:
        yield (
            "An unconfirmed signal was called proxy-specific if, at the same rate, its effect on "
            "the target was smaller than the proxy implied."
        )


def _follow_up(study: Study) -> Iterator[str]:
    if len(study.credible_sets):
        yield (
            "Confirmed signals were fine-mapped with SuSiE (Wang et al. 2020; Zou et al. 2022), "
            f"using in-sample LD after covariates; {COVERAGE:.0%} credible sets with a minimum "
            f"|r| of {LEAST_PURITY} were kept."
        )
    if study.effects["PP_SHARED"].count():
        yield (
            "Colocalisation with the proxy's main predictors was tested between single effects "
            f"(Wallace 2021; p1 = p2 = {small(ONE_TRAIT)}, p12 = {small(BOTH_TRAITS)}), allowing "
            "for the overlap of samples, and was declared at a posterior probability of "
            f"{CONVINCING}."
        )
    if study.gene_spans is not None and len(study.loci):
        yield "Each signal was annotated with its nearest gene."


def _genes(study: Study) -> Iterator[str]:
    if not study.gene_results or study.gene_results.verdicts.is_empty():
        return
    pages = study.gene_results.files.pages(["MASK", "AAF"])
    sets = pl.concat(page.drop_nulls().unique() for page in pages)
    masks = sorted(sets["MASK"].unique())
    bins = [f"{100 * value:g}%" for value in sorted(sets["AAF"].unique())]
    counts = study.gene_results.counts()
    threshold = float(format(counts["threshold"], ".2g"))
    yield (
        f"Rare variants were tested together in {counted(counts['tested'], 'gene')}, with no lower "
        f"limit on frequency, under the {'mask' if len(masks) == 1 else 'masks'} {listed(masks)} "
        f"and at allele frequencies up to {listed(bins)}. Burden, SKAT, SKAT-O (Lee et al. 2012) "
        "and ACAT-V tests were corrected as single variants were, and each gene's were combined "
        "by the Cauchy method (Liu et al. 2019). Genes were significant at "
        f"P < {small(threshold)} (Bonferroni), and were judged by the rules for signals."
    )
