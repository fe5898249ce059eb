"""What all pictures share: colour-blind-safe colours, and users' text drawn as it is written."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.legend import Legend

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
# Shape repeats what colour says. Nine shapes against eight colours tell 72 classes apart.
MARKERS = "o^sDvPX<>"
NEGATIVE, POSITIVE = PALETTE[0], PALETTE[5]
DIVERGING = LinearSegmentedColormap.from_list("signed", [NEGATIVE, "white", POSITIVE])


def colour(index: int) -> str:
    """Return the colour of the class or curve at this position."""
    return PALETTE[index % len(PALETTE)]


def literal(text: object) -> str:
    """Escape a name or label, in which Matplotlib would read a pair of ``$`` as a formula."""
    return str(text).replace("$", r"\$")


def legend(ax: Axes, handles: Sequence[Artist], labels: Iterable[object], **options: Any) -> Legend:
    """Draw a legend of users' labels, including those that start with an underscore."""
    drawn = ax.legend(handles, ["label"] * len(handles), **options)
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set_text(literal(label))
    return drawn


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.6)) -> Axes:
    """Return ``ax``, or the axes of a new figure of this size in inches."""
    if ax is not None:
        return ax
    # pyplot picks a display back end, which a caller with its own figure may not want.
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]
