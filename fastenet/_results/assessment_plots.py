"""The plots of an `Assessment`, from plain arrays."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._typing import Array
from .plots import AS_TEXT, pyplot, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 12  # lines in a legend, or classes with a number in each cell
#: For each kind: the titles of x and y, and the style of its lines.
_STYLES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "roc": ("false positive rate", "true positive rate", {}),
    "calibration": ("mean prediction, by tenth of the rows", "mean observed", {"marker": "o"}),
    "observed": ("predicted", "observed", {"marker": ".", "linestyle": "", "alpha": 0.5}),
    "survival": ("time", "share without the event", {"drawstyle": "steps-post"}),
}


def panels(count: int) -> list["Axes"]:
    figure = pyplot().figure(figsize=(4.4 * count, 4), layout="constrained")
    return list(figure.subplots(1, count, squeeze=False)[0])


def lines(ax: "Axes", kind: str, points: list[tuple[str, Array, Array]]) -> None:
    x_title, y_title, style = _STYLES[kind]
    drawn = [ax.plot(x, y, **style)[0] for _, x, y in points]
    ax.set(xlabel=x_title, ylabel=y_title)
    if kind == "survival":
        ax.set_ylim(0, 1.02)
    else:
        corner = min(np.min(x) for _, x, _ in points)
        ax.axline((corner, corner), slope=1, color="0.6", linewidth=0.8, linestyle="--")
    if points[0][0] and len(points) <= _MOST_NAMED:
        legend = ax.legend(drawn, [""] * len(drawn))  # it would hide a name that starts with "_"
        for text, (label, _, _) in zip(legend.get_texts(), points):
            text.set(text=short(label), **AS_TEXT)


def confusion(ax: "Axes", names: list[str], counts: Array) -> None:
    ax.imshow(counts, cmap="Blues", vmin=0)
    ticks = range(len(names)), list(map(short, names))
    ax.set_xticks(*ticks, rotation=90 * (len(names) > 4), **AS_TEXT)
    ax.set_yticks(*ticks, **AS_TEXT)
    ax.set(xlabel="predicted", ylabel="observed")
    for (i, j), count in np.ndenumerate(counts) if len(names) <= _MOST_NAMED else ():
        colour = "white" if count > counts.max() / 2 else "black"
        ax.text(j, i, f"{count:,.6g}", color=colour, ha="center", va="center")
