"""`merge`: from the shards of a command to what one run of it writes."""

from veritrait._core import InputError
from veritrait.association.writing import merge_scan
from veritrait.forking import fork_safe
from veritrait.heritability.scores import LDSCORE
from veritrait.io.shards import Shards
from veritrait.io.types import FilePath
from veritrait.loci.clumping import CLUMP
from veritrait.loci.scoring import SCORE
from veritrait.structure.relatives import KINSHIP

MERGERS = {
    "scan": merge_scan,
    "clump": CLUMP.merge,
    "score": SCORE.merge,
    "ldscore": LDSCORE.merge,
    "kinship": KINSHIP.merge,
}


@fork_safe
def merge(prefix: FilePath) -> int:
    """Writes the tables that one run would have written, byte for byte, and keeps the shards.

    A missing, repeated, altered or mismatched shard is an error.

    Args:
        prefix: The `out` that every shard was given.

    Returns:
        The number of shards.
    """
    shards = Shards(prefix)
    if shards.record.command not in MERGERS:
        raise InputError(f"{prefix}: shards of `{shards.record.command}` cannot be merged")
    MERGERS[shards.record.command](shards)
    return len(shards.shards)
