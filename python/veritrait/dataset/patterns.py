"""The files that a path with `{chr}` stands for."""

from collections.abc import Collection, Sequence

from veritrait._core import InputError
from veritrait.io.chromosomes import HUMAN, ChromosomeSet, chromosomes_of, guess_set, sort_key
from veritrait.runtime import log


def expand(
    main: str, companions: Sequence[str], chosen: Collection[str], chr_set: ChromosomeSet | None
) -> list[str]:
    """What `{chr}` stands for in the `chosen` chromosomes' files, or in all if none is chosen.

    Leaving out a chromosome whose file is lost would pass part of a genome off as the whole.
    """
    if not (names := chromosomes_of(main)):
        raise InputError(f"no file matches {main}")
    if "{chr}" not in main:
        return names
    spell = (chr_set or guess_set(names) or HUMAN).spell
    present = set(map(spell, names))
    wanted = set(map(spell, chosen))
    if absent := sorted(wanted - present, key=sort_key):
        raise InputError(
            f"--chr asks for chromosome {', '.join(absent)}, but no file matches {main} for it; "
            "restore the file, or leave that chromosome out of --chr"
        )
    for companion in [] if wanted else companions:
        for name in chromosomes_of(companion):
            if name and spell(name) not in present:
                raise InputError(
                    f"{main.replace('{chr}', name)} is absent, though "
                    f"{companion.replace('{chr}', name)} exists; restore it, or choose the other "
                    "chromosomes with --chr"
                )
    names = [name for name in names if not wanted or spell(name) in wanted]
    log.note(f"{{chr}} stands for {', '.join(names)}.")
    return names
