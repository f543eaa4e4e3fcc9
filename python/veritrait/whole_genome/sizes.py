"""How many markers the whole-genome model takes, and how much memory."""

MARKERS = 100_000, 1_000_000
"""The most is two for each person, within these limits: few people cannot learn from more."""
SAMPLED_GENOTYPES = 4 * 10**8
LEAST_SAMPLED = 4_000
GROUPS = 40
"""Beyond this many chromosomes or contigs, several are left out together."""
LARGEST_RANK = 10_000
"""Of a kinship to decompose. With more people than this, the markers are thinned to as many."""
LD_BYTES = 540
"""For each marker of a cohort."""
PERSON_BYTES = 1_200
MARKER_BYTES = 1_200
"""These are for each trait that is being fitted."""


def most_markers(people: int) -> int:
    return min(max(2 * people, MARKERS[0]), MARKERS[1])


def sampled_markers(people: int) -> int:
    return max(SAMPLED_GENOTYPES // people, LEAST_SAMPLED)


def least_room(people: int, covariates: int, variants: int) -> float:
    """The bytes to fit one trait with no genotypes held, or to look for structure before that."""
    markers = min(variants, most_markers(people))
    sampled = people * (min(markers, sampled_markers(people)) / 2 + 1_000)
    return max(sampled, cohort_bytes((people, covariates), markers) + trait_bytes(people, markers))


def exact_bytes(people: int) -> float:
    """What a decomposition for a trait of its own people may keep. The largest are seldom made."""
    return 8 * people**2 if people <= LARGEST_RANK else 0


def cohort_bytes(shape: tuple[int, ...], markers: int) -> float:
    """`shape` is that of the people's basis."""
    people, covariates = shape
    return markers * (LD_BYTES + 4 * covariates) + people * (300 + 12 * covariates)


def trait_bytes(people: int, markers: int) -> float:
    return people * PERSON_BYTES + markers * MARKER_BYTES
