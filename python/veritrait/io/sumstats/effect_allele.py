"""What a header says about which allele has the effect, and whose the frequency is."""

from veritrait._core import InputError
from veritrait.io.sumstats.dialects import COMMON, FREQUENCY
from veritrait.io.sumstats.header import Header, fold

PARTNERS = {"ALLELE1": "ALLELE2", "ALT": "REF"}
"""The allele that has the effect by convention, and the other one."""


def settle_alleles(header: Header, headings: dict[str, str], label: str) -> str:
    """Adds A1, A2 and EAF to `headings` where the header tells. Returns whose the frequency is."""
    alleles = {x: headings[x] for pair in PARTNERS.items() for x in pair if headings.get(x)}
    effects = {headings.get("BETA"), headings.get("OR")} - {None}
    for effect in ("BETA", "OR"):
        for role, name in _about(header, COMMON[effect], alleles).items():
            if not effects or name in effects:
                headings.setdefault(effect, name)
                headings.setdefault("A1", alleles[role])
    frequencies = _about(header, f"{FREQUENCY} EAF", alleles, by_number=True)
    if "ALT" in alleles and (of_alt := header.find("AAF AF")):
        frequencies.setdefault("ALT", of_alt)
    usual = next((role for role in PARTNERS if role in alleles), None)
    if usual and not headings.keys() & {"A1", "A2"}:
        other = PARTNERS[usual]
        if other in frequencies and usual not in frequencies:
            raise InputError(
                f"{label}: effects are usually for {alleles[usual]}, but {frequencies[other]} "
                f"suggests {alleles[other]}; say which with --field {label}:A1={alleles[usual]} "
                f"or --field {label}:A1={alleles[other]}"
            )
        headings["A1"] = alleles[usual]
    for pair in PARTNERS.items():
        rest = {alleles.get(role) for role in pair} - {headings.get("A1")}
        if len(rest) == 1 and alleles.keys() >= set(pair):
            headings.setdefault("A2", str(rest.pop()))
    if "EAF" in headings:
        return "A1"
    if frequencies:
        role, headings["EAF"] = next(iter(frequencies.items()))
        return "A1" if alleles[role] == headings.get("A1") else role
    # With no column of that allele, "1" can only be the effect allele.
    if of_effect := header.find(f"{FREQUENCY} freq1 A1_freq freq_A1 AF1"):
        headings["EAF"] = of_effect
    elif of_either := header.find("AAF alt_freq af_alt"):
        headings.setdefault("MAF", of_either)
    return "A1"


def _about(
    header: Header, quantities: str, alleles: dict[str, str], *, by_number: bool = False
) -> dict[str, str]:
    """For each allele that has one, a heading such as FRQ_A2 or beta_alt, or `by_number` Freq1."""
    found = {}
    for role, heading in alleles.items():
        allele = fold(heading)
        short = allele[:3] if role in ("REF", "ALT") else allele
        spellings = [allele, short, f"{short}allele"]
        if (number := allele[-1:]).isdigit():
            spellings = [f"a{number}", f"allele{number}"]
            if by_number:
                spellings.append(number)
        for spelling in spellings:
            if name := header.qualified(quantities, spelling):
                found[role] = name
    return found
