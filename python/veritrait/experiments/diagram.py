"""Draws a model's causal graph, left to right."""

from typing import TYPE_CHECKING, Any

from veritrait.report.style import BLUE, GREY, INK, ORANGE
from veritrait.simulation.causal_model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Node = tuple[bool, str]
"""Whether it is a set of variants, and its name."""


def _edges(model: Model) -> list[tuple[Node, Node]]:
    """Copies of a trait are drawn as one."""
    groups = {member: group for group in model.traits for member in (group, *model.members(group))}
    edges = []
    for name, trait in model.traits.items():
        sources = [(True, variant_set) for variant_set in trait.variants]
        sources += [(False, groups[parent]) for parent in trait.parents]
        edges += [(source, (False, name)) for source in dict.fromkeys(sources)]
    return edges


def _places(model: Model, edges: list[tuple[Node, Node]]) -> dict[Node, tuple[float, float]]:
    nodes = [(True, name) for name in model.variant_sets] + [(False, name) for name in model.traits]
    depth = dict.fromkeys(nodes, 0)
    for _ in nodes:
        for source, sink in edges:
            depth[sink] = max(depth[sink], depth[source] + 1)
    # A root stands just before its first child, so that no arrow crosses a layer needlessly.
    for node in set(nodes) - {sink for _, sink in edges}:
        depth[node] = min((depth[sink] - 1 for source, sink in edges if source == node), default=0)
    places: dict[Node, tuple[float, float]] = {}

    def pull(node: Node) -> float:
        before = [places[source][1] for source, sink in edges if sink == node and source in places]
        return sum(before) / len(before) if before else -1

    for layer in range(max(depth.values()) + 1):
        stack = sorted((node for node in nodes if depth[node] == layer), key=pull, reverse=True)
        places |= {node: (layer, (len(stack) - 1) / 2 - at) for at, node in enumerate(stack)}
    return places


def draw_diagram(axes: Axes, model: Model, target: str, inputs: list[str]) -> None:
    edges = _edges(model)
    places = _places(model, edges)
    boxes = {}
    for (is_set, name), place in places.items():
        members = set() if is_set else set(model.members(name))
        colour = BLUE if target in members else ORANGE if members & set(inputs) else None
        shape = "round,pad=0.35" if is_set else "circle,pad=0.4"
        fill = colour or ("#E9EDF1" if is_set else "white")
        box = {"boxstyle": shape, "fc": fill, "ec": colour or GREY}
        text = name.replace("_", " ")
        ink = "white" if colour == BLUE else INK
        boxes[is_set, name] = axes.text(
            *place, text, ha="center", va="center", bbox=box, color=ink, size=12
        )

    def connect(source: Node, sink: Node, **style: Any) -> None:
        ends = {"patchA": boxes[source].get_bbox_patch(), "patchB": boxes[sink].get_bbox_patch()}
        style |= ends | {"shrinkA": 3, "shrinkB": 3, "lw": 1.4}
        axes.annotate("", places[sink], places[source], arrowprops=style)

    for source, sink in edges:
        bend = 0.3 * (places[sink][0] - places[source][0] > 1)
        connect(source, sink, arrowstyle="-|>", color=INK, connectionstyle=f"arc3,rad={bend}")
    for first, second, _ in model.noise_correlation:
        if first != second and {first, second} <= set(model.traits):
            pair = (False, first), (False, second)
            connect(*pair, arrowstyle="<->", color=GREY, ls="--", connectionstyle="arc3,rad=-0.7")
    across, up = zip(*places.values(), strict=True)
    axes.set(xlim=(-0.5, max(across) + 0.5), ylim=(min(*up, -0.5) - 0.5, max(*up, 0.5) + 0.5))
    axes.set_axis_off()
