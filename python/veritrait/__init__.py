"""Machine-learning-assisted GWAS that says which loci are real."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from veritrait._core import InputError as InputError
from veritrait._core import __version__ as __version__

# By default torch's idle threads spin for so long that two jobs on a node starve each other.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
# A fork must be noticed even if no command has been imported yet.
import_module("veritrait.forking")

# Each name is imported when first used, so that a scan never waits for torch or matplotlib.
_MODULES = {
    "association.pooling": ["pool"],
    "association.scanning": ["scan", "scan_batches"],
    "causality.randomisation": ["mr"],
    "experiments.engine": ["Experiment", "experiment"],
    "experiments.planning": ["plan"],
    "heritability.correcting": ["correct"],
    "heritability.estimation": ["h2", "rg"],
    "heritability.scores": ["ldscore"],
    "imputation.baselines": ["baseline"],
    "imputation.estimator": ["Imputer"],
    "imputation.imputing": ["Imputed", "impute"],
    "imputation.proxy": ["ImputerLike"],
    "io.alleles": ["harmonise"],
    "io.cases": ["cases"],
    "io.columns": ["Columns"],
    "io.genotypes": ["GenotypeFiles", "Genotypes", "from_array"],
    "io.record": ["InputWarning"],
    "io.filters": ["Filters"],
    "io.sumstats": ["read_sumstats"],
    "loci.clumping": ["Clumping", "clump"],
    "loci.overlapping": ["Overlap", "overlap"],
    "loci.scoring": ["score"],
    "merging": ["merge"],
    "simulation.cohort": ["Cohort", "simulate"],
    "simulation.model": ["GenotypeModel", "Missing", "Model", "Trait"],
    "study.demonstration": ["Demo", "demo"],
    "structure.components": ["pca"],
    "structure.relatives": ["Kinship", "kinship"],
    "study.running": ["run"],
    "study.target": ["Study"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if TYPE_CHECKING:
    from veritrait.association.pooling import pool as pool
    from veritrait.association.scanning import scan as scan
    from veritrait.association.scanning import scan_batches as scan_batches
    from veritrait.causality.randomisation import mr as mr
    from veritrait.experiments.engine import Experiment as Experiment
    from veritrait.experiments.engine import experiment as experiment
    from veritrait.experiments.planning import plan as plan
    from veritrait.heritability.correcting import correct as correct
    from veritrait.heritability.estimation import h2 as h2
    from veritrait.heritability.estimation import rg as rg
    from veritrait.heritability.scores import ldscore as ldscore
    from veritrait.imputation.baselines import baseline as baseline
    from veritrait.imputation.estimator import Imputer as Imputer
    from veritrait.imputation.imputing import Imputed as Imputed
    from veritrait.imputation.imputing import impute as impute
    from veritrait.imputation.proxy import ImputerLike as ImputerLike
    from veritrait.io.alleles import harmonise as harmonise
    from veritrait.io.cases import cases as cases
    from veritrait.io.columns import Columns as Columns
    from veritrait.io.filters import Filters as Filters
    from veritrait.io.genotypes import GenotypeFiles as GenotypeFiles
    from veritrait.io.genotypes import Genotypes as Genotypes
    from veritrait.io.genotypes import from_array as from_array
    from veritrait.io.record import InputWarning as InputWarning
    from veritrait.io.sumstats import read_sumstats as read_sumstats
    from veritrait.loci.clumping import Clumping as Clumping
    from veritrait.loci.clumping import clump as clump
    from veritrait.loci.overlapping import Overlap as Overlap
    from veritrait.loci.overlapping import overlap as overlap
    from veritrait.loci.scoring import score as score
    from veritrait.merging import merge as merge
    from veritrait.simulation.cohort import Cohort as Cohort
    from veritrait.simulation.cohort import simulate as simulate
    from veritrait.simulation.model import GenotypeModel as GenotypeModel
    from veritrait.simulation.model import Missing as Missing
    from veritrait.simulation.model import Model as Model
    from veritrait.simulation.model import Trait as Trait
    from veritrait.structure.components import pca as pca
    from veritrait.structure.relatives import Kinship as Kinship
    from veritrait.structure.relatives import kinship as kinship
    from veritrait.study.demonstration import Demo as Demo
    from veritrait.study.demonstration import demo as demo
    from veritrait.study.running import run as run
    from veritrait.study.target import Study as Study
else:
    __all__ = ["InputError", *_HOMES]

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'veritrait' has no attribute {name!r}")
        return getattr(import_module(f"veritrait.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
