"""report.html: one file that needs no network and holds nobody's data."""

import base64
import math
from dataclasses import dataclass

import polars as pl

from veritrait._core import __version__
from veritrait.association.correction import Gain
from veritrait.io.record import Record
from veritrait.io.selection import Filters
from veritrait.loci.clumping import Clumping, log10_threshold
from veritrait.loci.overlapping import Overlap
from veritrait.report.plots import manhattan, qq
from veritrait.report.style import VERDICT_COLOURS

MAX_ROWS = 2000


@dataclass(frozen=True, kw_only=True)
class Findings:
    target: str
    scans: dict[str, pl.DataFrame]
    lambdas: dict[str, float]
    structure: float | None
    inflated: bool
    gain: Gain
    loci: pl.DataFrame
    clump_counts: dict[str, int]
    overlap: Overlap
    inputs: pl.DataFrame
    covariates: list[str]
    rank_normalised: bool
    filters: Filters
    clumping: Clumping
    record: Record

    def verdicts(self) -> dict[str, int]:
        return {verdict: len(self.loci.filter(VERDICT=verdict)) for verdict in VERDICT_COLOURS}

    def summary(self) -> list[str]:
        counts, verdicts, gain = self.clump_counts, self.verdicts(), self.gain
        power = (
            f"The proxy (r\N{SUPERSCRIPT TWO} {gain.r2:.2f} after covariates) takes the effective "
            "sample size "
            f"from {gain.labelled:,} to {gain.effective_n:,.0f}, "
            f"a gain of {gain.effective_n / gain.labelled - 1:.0%}."
        )
        if self.inflated:
            return [
                f"This result is inflated: lambda is {self.lambdas['corrected']:.2f} in the "
                "corrected "
                "scan, and the genotypes show relatives or mixed ancestry that the covariates do "
                "not "
                "account for.",
                f"P values are too small, so none of the {_loci(len(self.loci))} is given a "
                "verdict; "
                "keep only unrelated people and adjust for principal components.",
                power,
            ]
        return [
            f"{_loci(verdicts['confirmed'])} confirmed for {self.target}; the people who have it "
            f"measured give {counts['observed']:,} on their own.",
            power,
            f"The proxy's own scan finds {_loci(counts['proxy'])}: {verdicts['proxy-specific']:,} "
            f"proxy-specific, where the target shows less than the proxy implies, and "
            f"{len(self.loci.filter(VERDICT='unresolved', FOUND_BY='proxy')):,} unresolved.",
        ]


def _loci(count: int) -> str:
    return f"{count:,} {'locus' if count == 1 else 'loci'}"


def _p(log10p: float | None) -> str:
    if log10p is None:
        return "NA"
    if log10p < 3:
        return f"{10**-log10p:.2g}"
    mantissa, _, carry = f"{10 ** (math.ceil(log10p) - log10p):.1e}".partition("e")
    return f"{mantissa}e{int(carry) - math.ceil(log10p)}"


def _number(value: float | None, form: str = ".3f") -> str:
    return "NA" if value is None else format(value, form)


def _image(data: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(data).decode()}"


def render(findings: Findings) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("veritrait.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"p": _p, "number": _number, "image": _image}
    scans, threshold = findings.scans, min(log10_threshold(findings.clumping.p1), 300)
    pairs = [("corrected", "proxy"), ("observed", "filled")]
    return environment.get_template("report.html").render(
        **vars(findings),
        version=__version__,
        summary=findings.summary(),
        colours=VERDICT_COLOURS,
        manhattans=[
            manhattan({name: scans[name] for name in pair}, findings.loci, threshold)
            for pair in pairs
        ],
        qqs={
            name: qq(name, scans[name], findings.lambdas[name]) for pair in pairs for name in pair
        },
        shown=findings.loci.sort("LOG10P", descending=True, nulls_last=True)
        .head(MAX_ROWS)
        .to_dicts(),
    )
