"""A fitted whole-genome model in a folder.

The folder is a stored format: the attributes of every class in a `Design` are part of it.
"""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from veritrait import archive
from veritrait._core import InputError
from veritrait.aliases import FilePath, Floats
from veritrait.archive import storable
from veritrait.association.groups import TraitGroups
from veritrait.association.mixed import as_weights
from veritrait.io.writers import file_names, write_tsv
from veritrait.runtime.outputs import Outputs

KIND = "whole-genome model"
VERSION = 1
CONTENTS = "model.safetensors"
AGAIN = "save it again with `scan --mixed --save-model`"


@storable
@dataclass(frozen=True)
class SavedModel:
    people: pl.DataFrame
    """The IDs and SEX of those whom the designs' arrays are for."""
    covariates: dict[str, Floats]
    traits: pl.DataFrame
    """TRAIT, BINARY, N, H2, H2_SE, the FILE that has its column and test, and its BYTES."""
    rank_normalised: bool
    files: list[str]
    stamp: str
    """A digest of what it was fitted to, which each of its files repeats."""


def save_model(groups: TraitGroups, folder: FilePath) -> None:
    """Fits every trait. An earlier model in the folder is replaced."""
    folder = Path(folder)
    earlier = []
    if (folder / CONTENTS).exists():
        earlier = archive.load(folder / CONTENTS, KIND, VERSION).files
    elif folder.is_file() or any(folder.glob("[!.]*")):
        raise InputError(f"{folder} holds something other than a model; name another --save-model")
    stamp = groups.fingerprint()
    names = groups.summary["TRAIT"].to_list()
    stems = dict(zip(names, file_names(names), strict=True))
    rows = []
    with Outputs(None) as outputs:
        contents = outputs.stage(folder / CONTENTS, private=True)
        folder.chmod(0o700)
        for at in range(len(groups.names)):
            design = groups.design(at)
            file = f"traits{at + 1}.safetensors"
            stored: dict[str, object] = {"": stamp}
            for trait, test in zip(design.traits, design.tests or [], strict=True):
                stored[trait.name] = trait, test
                modelled = groups.mixed.modelled(trait)
                h2 = modelled.heritability
                estimate, se = (h2.estimate, h2.se) if h2 else (None, None)
                rows.append((trait.name, estimate, se, file, groups.costs[trait.name]))
                if modelled.effects:
                    path = outputs.stage(folder / f"{stems[trait.name]}.weights.tsv", private=True)
                    write_tsv(as_weights(groups.mixed.variants, modelled.effects()), path)
            path = outputs.stage(folder / file, private=True)
            archive.save(stored, path, KIND, VERSION)
        schema = {"TRAIT": str, "H2": float, "H2_SE": float, "FILE": str, "BYTES": float}
        traits = groups.summary.drop("MODEL").join(
            pl.DataFrame(rows, schema, orient="row"), "TRAIT", maintain_order="left"
        )
        table = outputs.stage(folder / "heritability.tsv", private=True)
        write_tsv(traits.select("TRAIT", "N", "H2", "H2_SE"), table)
        files = [path.name for path in outputs.staged]
        people = groups.selection.ids.with_columns(groups.selection.people["SEX"])
        model = SavedModel(people, groups.covariates, traits, groups.rank_normalise, files, stamp)
        archive.save(model, contents, KIND, VERSION)
    groups.mixed.forget()
    for name in set(earlier) - set(files):
        (folder / Path(name).name).unlink(missing_ok=True)
