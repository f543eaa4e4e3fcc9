"""One look for every figure."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
RED, PURPLE, SKY = "#D55E00", "#CC79A7", "#56B4E9"
GREY, INK = "#7A828C", "#1F2933"
PALETTE = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY, INK]
ANALYSIS_COLOURS = {"corrected": BLUE, "observed": GREY, "proxy": ORANGE, "filled": PURPLE}
VERDICT_COLOURS = {"confirmed": GREEN, "proxy-specific": RED, "unresolved": INK}

STYLE: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.1,
    "font.size": 11,
    "legend.frameon": False,
    "text.color": INK,
    # Names come from users: a dollar sign in one is not mathematics.
    "text.parse_math": False,
    "xtick.color": INK,
    "ytick.color": INK,
}


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """A figure, in inches, that leaves pyplot's state alone. Save it inside the block."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE):
        yield Figure((width, height), layout="constrained")


def png(drawn: Figure) -> bytes:
    buffer = io.BytesIO()
    drawn.savefig(buffer, format="png", dpi=150, metadata={"Software": None})
    return buffer.getvalue()


def images(drawn: Figure) -> dict[str, bytes]:
    """By suffix: a picture to look at, and a vector file for a talk or a paper."""
    buffer = io.BytesIO()
    drawn.savefig(buffer, format="pdf", metadata={"CreationDate": None})
    return {"png": png(drawn), "pdf": buffer.getvalue()}
