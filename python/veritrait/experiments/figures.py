"""The figure of a grid experiment: each scenario's diagram, with a panel for each measure."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from veritrait.experiments.diagram import draw_diagram
from veritrait.experiments.specification import Cell, Specification
from veritrait.report.style import ANALYSIS_COLOURS, BLUE, GREY, figure, images

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NAMES = {
    "tpr": "True positive rate",
    "fdr": "False discovery rate",
    "effective_n": "Effective N",
    "r2": "r² with the target",
    "rg": "Genetic correlation (LDSC)",
}


def label_of(name: str) -> str:
    if name.startswith("found_"):
        return f"Found: {name.removeprefix('found_').replace('_', ' ')} variants"
    words = name.replace("_h2", " heritability").replace("shared_share", "share of variants shared")
    return NAMES.get(name, words[0].upper() + words[1:].replace("_", " "))


def draw_grid(
    specification: Specification, grid: list[Cell], results: pl.DataFrame
) -> dict[str, bytes]:
    from matplotlib import colormaps

    layout = specification.figure
    varied = [*specification.grid, "analysis"]
    x = layout.x or varied[0]
    others = [name for name in varied if name != x and results[name].n_unique() > 1]
    colour = layout.colour or ("analysis" if "analysis" in others else next(iter(others), None))
    levels: list[Any] = results[colour].unique(maintain_order=True).to_list() if colour else [None]
    shades = colormaps["viridis"](np.linspace(0, 0.88, len(levels)))
    palette: dict[Any, Any] = ANALYSIS_COLOURS if colour == "analysis" else {None: BLUE}
    if colour not in (None, "analysis"):
        palette = dict(zip(sorted(levels), shades, strict=True))
    scenarios = {cell.labels.get("scenario", ""): cell for cell in grid}
    # Many scenarios stand side by side; a few run across, which suits a slide better.
    across = len(scenarios) <= len(layout.measures)
    lanes = 1 + len(layout.measures)
    shape = (len(scenarios), lanes) if across else (lanes, len(scenarios))
    width = max(3.3 * lanes + 1.2, 10) if across else 3 * len(scenarios) + 1.6
    height = 3.3 * len(scenarios) + 0.9 if across else 2.6 * lanes - 0.3
    with figure(width, height) as drawn:
        ratios = None if across else [0.6] + [1] * len(layout.measures)
        panels = drawn.subplots(*shape, squeeze=False, height_ratios=ratios)
        legend = {}
        for at, (name, cell) in enumerate(scenarios.items()):
            lane = panels[at] if across else panels[:, at]
            draw_diagram(lane[0], cell.model, specification.target, cell.inputs)
            lane[0].set_title(name[:1].upper() + name[1:])
            scenario = results.filter(scenario=name) if name else results
            for axes, measure in zip(lane[1:], layout.measures, strict=True):
                for place, level in enumerate(sorted(levels, key=list(palette).index)):
                    rows = scenario.filter(pl.col(colour) == level) if colour else scenario
                    below = len(levels) - 1 - place
                    legend[level] = draw_line(axes, rows, x, measure, palette[level], below)
                frame_panel(axes, results, x, measure)
                axes.set_ylabel(label_of(measure) if across or not at else "")
                axes.set_xlabel(label_of(x) if across or axes is lane[-1] else "")
        if colour:
            title = label_of(colour).replace(" ", "\n", 1)
            drawn.legend(legend.values(), map(str, legend), title=title, loc="outside right center")
        drawn.suptitle(specification.title, weight="bold", size=15, x=0.01, ha="left")
        key = (
            "Blue: the target. Orange: the proxy's inputs. Boxes: sets of variants. "
            f"Means of {specification.replicates} replicates, with standard errors."
        )
        drawn.supxlabel(key, size=9.5, color=GREY, x=0.01, ha="left")
        return images(drawn)


def draw_line(
    axes: Axes, rows: pl.DataFrame, x: str, measure: str, colour: Any, below: int = 0
) -> Any:
    """A line with `below` others to come has larger points, so that lines which coincide show."""
    value = pl.col(measure).cast(pl.Float64)
    error = (value.std() / value.count().sqrt()).fill_null(0)
    points, y, se = rows.group_by(x).agg(y=value.mean(), se=error).drop_nulls().sort(x)
    axes.fill_between(points, y - se, y + se, color=colour, alpha=0.2, lw=0)
    size = 4 + 1.6 * min(below, 5)
    return axes.plot(points, y, "o-", c=colour, ms=size, lw=2, clip_on=False, in_layout=False)[0]


def frame_panel(axes: Axes, results: pl.DataFrame, x: str, measure: str) -> None:
    """Every panel of a measure has the same limits, whichever cells it has."""
    values = results[measure].drop_nulls().cast(pl.Float64).to_numpy()
    top = values.max(initial=1)
    axes.set_ylim(values.min(initial=0) - 0.03 * top, 1.03 * top)
    if results[x].dtype.is_numeric() and (spread := np.ptp(points := results[x].to_numpy())):
        axes.set_xlim(points.min() - 0.05 * spread, points.max() + 0.05 * spread)
    axes.grid(axis="y", color="#E9EDF1")
    axes.set_axisbelow(True)
