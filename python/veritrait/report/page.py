"""report.html: one file that needs no network and holds nobody's data."""

import math
from functools import cache
from typing import TYPE_CHECKING

import polars as pl

from veritrait._core import __version__
from veritrait.loci.clump import log10_threshold
from veritrait.report import charts, evidence, owners, style
from veritrait.report.methods import methods
from veritrait.report.outline import outline
from veritrait.runtime import log
from veritrait.study.result import Study, percent, short_p

if TYPE_CHECKING:
    import jinja2

SCANS = ["corrected", "proxy", "observed", "filled"]
MOST_INPUTS = 500
"""The table beside the report has the rest."""


def render(study: Study, threads: int = 1) -> str:
    pages = [study.scans.table(scan).pages(["CHR", "BP", "LOG10P"]) for scan in SCANS]
    with log.side_by_side(outline, pages, threads) as outlines:
        scans = dict(zip(SCANS, outlines, strict=True))
    threshold = min(log10_threshold(study.approach.clumping.p1), 300)
    loci = evidence.shown_loci(study)
    inputs = study.inputs.drop_nulls("CONTRIBUTION").sort(-pl.col("CONTRIBUTION").abs())
    return _fill(
        "study.html",
        study=study,
        loci=loci.to_dicts(),
        manhattans=charts.manhattans(scans, loci, threshold),
        qqs={name: charts.qq(scan) for name, scan in scans.items()},
        implied=None if study.approach.set_aside else charts.implied_effects(loci),
        owners=owners.owners(study, loci),
        misleading=owners.misleading(study),
        grid=owners.grid(study, loci),
        genes=evidence.shown_genes(study),
        inputs=inputs.head(MOST_INPUTS).to_dicts(),
        input_counts=owners.input_counts(study),
        methods=methods(study, scans["corrected"].variants),
        for_script={
            "target": study.target,
            "threshold": threshold,
            "unit": _unit(study),
            "inSds": study.approach.rank_normalised,
            "proxyUsed": not study.approach.set_aside,
            "ldColours": style.LD_COLOURS,
            "loci": evidence.for_script(study, loci),
        },
    )


def render_index(targets: pl.DataFrame) -> str:
    """`Studies.overview` as a sortable table, in which each target links to its PAGE."""
    return _fill("index.html", targets=targets.to_dicts())


def _unit(study: Study) -> str:
    if study.approach.binary:
        return "log odds"
    return "standard deviations" if study.approach.rank_normalised else "its own units"


def _p(log10p: float | None) -> str:
    if log10p is None or math.isnan(log10p):
        return "NA"
    if log10p < 3 or math.isinf(log10p):
        return f"{10**-log10p:.2g}"
    mantissa, _, carry = f"{10 ** (math.ceil(log10p) - log10p):.1e}".partition("e")
    return f"{mantissa}e{int(carry) - math.ceil(log10p)}"


def _number(value: float | None, form: str = ".3f") -> str:
    return "NA" if value is None or math.isnan(value) else format(value, form)


def _beside(value: float, se: float | None) -> str:
    """With the decimals that show two digits of its standard error."""
    decimals = 1 - math.floor(math.log10(se)) if se and math.isfinite(se) else 3
    return f"{value:z.{max(decimals, 0)}f}"


@cache
def _templates() -> jinja2.Environment:
    """Kept, so that a run of many targets compiles them once."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("veritrait.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"p": _p, "number": _number, "beside": _beside}
    environment.filters |= {"short_p": short_p, "percent": percent}
    environment.globals |= {"version": __version__, "style": style}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _fill(template: str, **values: object) -> str:
    return _templates().get_template(template).render(**values)
