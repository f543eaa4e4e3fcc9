"""Options that several subcommands take."""

import atexit
from concurrent.futures import Executor
from typing import Annotated, Any

from veritrait import GenotypeFiles, InputError
from veritrait.aliases import Names

type Pheno = Annotated[str, "A table of traits with an ID column."]
type Covar = Annotated[str | None, "A table of covariates with an ID column."]
type CovarName = Annotated[Names | None, "The covariates, from --covar or else from --pheno."]
type Field = Annotated[
    list[str] | None, "Names a column, as in P=pval, or FILE:P=pval for one file."
]
type MinOverlap = Annotated[float, "The least share of the variants that must match."]
type Threads = Annotated[int | None, "Threads to use; by default, all available."]
type Seed = Annotated[int, "The seed of every random choice."]
type Device = Annotated[str, "auto, cpu, cuda or cuda:N."]
type Prefix = Annotated[str, "The start of each output file's name."]
type Folder = Annotated[str, "The folder to write to."]
type File = Annotated[str, "The table to write: TSV, or CSV or Parquet by its suffix."]
type MaybeFile = Annotated[str | None, "A table to write: TSV, or CSV or Parquet by its suffix."]
type SavedModel = Annotated[str | None, "A folder from scan's --save-model, in place of a new fit."]
type ModelGenotypes = Annotated[
    str | None, "Genotypes to fit the mixed model on, such as array calls."
]
type Shard = Annotated[str | None, "Do only this share of the work, as in 3/10, for `merge`."]
type Scheduler = Annotated[str | None, "The address of a Dask scheduler to run on."]
type Shards = Annotated[int | None, "With --scheduler: how many shards to make; by default, 22."]


def passed_on(given: dict[str, Any]) -> dict[str, Any]:
    """Arguments as the functions take them: no genotypes as None, --field as a dict, and so on."""
    arguments = {name: None if value == GenotypeFiles() else value for name, value in given.items()}
    if "field" in arguments:
        pairs = [pair.partition("=") for pair in arguments.pop("field") or ()]
        if not all(equals for _, equals, _ in pairs):
            raise InputError("--field takes ROLE=COLUMN, as in --field P=pval")
        arguments["fields"] = {
            role.upper(): ",".join(
                name for other, _, name in pairs if other.upper() == role.upper()
            )
            for role, _, _ in pairs
        }
    if address := arguments.pop("scheduler", None):
        arguments["executor"] = _connect(address)
    return arguments


def written(out: str, shard: str | None) -> str:
    return f"in shard {shard}, for `veritrait merge {out}`" if shard else f"written to {out}"


def _connect(address: str) -> Executor:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask; install Veritrait's `dask` extra") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: cannot connect ({error})") from None
    atexit.register(client.close)
    executor: Executor = client.get_executor(pure=False)
    return executor
