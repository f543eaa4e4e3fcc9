"""The figures of the analyses that run on a cohort."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from veritrait.experiments.figures import draw_line, frame_panel, label_of
from veritrait.report.style import BLUE, GREY, ORANGE, RED, figure, images

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANELS = {
    "noise": ("correlation", ["tpr", "fdr"]),
    "environment": ("noise_share", ["r2", "rg", "tpr"]),
}


def draw_analysis(name: str, results: pl.DataFrame) -> dict[str, bytes]:
    with figure(10.5, 3.9) as drawn:
        if name == "pair":
            _bars(drawn.subplots(), results)
        else:
            _lines(drawn, results, *PANELS[name])
        title = f"{results['target'][0]}, in {results['cohort'][0]}"
        drawn.suptitle(title, weight="bold", x=0.01, ha="left")
        return images(drawn)


def _lines(drawn: Figure, results: pl.DataFrame, x: str, measures: list[str]) -> None:
    groups = results.partition_by("proxy") if "proxy" in results else [results]
    for axes, measure in zip(drawn.subplots(1, len(measures)), measures, strict=True):
        lines = [
            draw_line(axes, rows, x, measure, colour)
            for rows, colour in zip(groups, (BLUE, ORANGE), strict=False)
        ]
        frame_panel(axes, results, x, measure)
        axes.set(xlabel=label_of(x), ylabel=label_of(measure))
        if results[measure].is_null().all():
            axes.text(0.5, 0.5, "No estimate", ha="center", color=GREY, transform=axes.transAxes)
    if len(groups) > 1:
        names = [rows["proxy"][0] for rows in groups]
        drawn.legend(lines, names, title="Proxy from", loc="outside right center")


def _bars(axes: Axes, results: pl.DataFrame) -> None:
    parts = {
        "target loci that the proxy overlaps": (results["target_overlapped"], BLUE),
        "target loci that it misses": (results["target_loci"] - results["target_overlapped"], GREY),
        "proxy loci that overlap none": (results["proxy_loci"] - results["proxy_overlapping"], RED),
    }
    places = np.arange(len(results))
    for at, (label, (counts, colour)) in enumerate(parts.items()):
        axes.bar_label(axes.bar(places + 0.27 * (at - 1), counts, 0.25, color=colour, label=label))
    names = [f"{proxy}\nr² {r2 or 0:.2f}" for proxy, r2 in results.select("proxy", "r2").rows()]
    axes.set_xticks(places, names)
    axes.set(ylabel="Loci")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
