"""Opens a scan's traits: from tables, or from a saved model."""

from typing import TYPE_CHECKING

from veritrait._core import InputError
from veritrait.association.groups import Adjustments, TraitGroups
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import Filters
from veritrait.dataset.phenotypes import Phenotypes, open_inputs
from veritrait.dataset.selection import Selection
from veritrait.runtime.resources import Resources

if TYPE_CHECKING:
    from veritrait.association.saved_groups import SavedGroups

type Groups = TraitGroups | SavedGroups


def open_groups(
    genotypes: GenotypesLike,
    filters: Filters,
    tables: Phenotypes,
    adjustments: Adjustments,
    memory: float | None,
    resources: Resources,
) -> Groups:
    """With a saved model, there need be no phenotype table."""
    adjustments.check()
    folder = adjustments.model
    if tables.table is None:
        if folder is None:
            raise InputError("give --pheno, or a saved --model")
        if tables.covar is not None or tables.covar_name:
            raise InputError("--model holds its own covariates; leave out --covar and --covar-name")
        selection, sheet = Selection(genotypes, filters, resources), None
    else:
        selection, sheet = open_inputs(genotypes, filters, tables, resources)
    if sheet and folder is None and adjustments.save_model is None:
        return TraitGroups(selection, sheet, adjustments, memory)
    # The model's code would slow the start of every plain scan.
    from veritrait.association.saved_groups import SavedGroups
    from veritrait.association.saved_model import save_model

    if folder is not None:
        wanted = sheet or tables.names
        return SavedGroups(selection, folder, wanted, adjustments.rank_normalise, memory)
    assert sheet and adjustments.save_model is not None
    save_model(TraitGroups(selection, sheet, adjustments, memory), adjustments.save_model)
    return SavedGroups(selection, adjustments.save_model, None, False, memory)
