"""Drawing, from plain arrays. matplotlib is imported only when a plot is made."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from .._typing import Array
from .table import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TRACES = 1000
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": "small"}


def pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: install fastenet's 'plot' extra") from error
    return pyplot


def _axes(ax: "Axes | None") -> "Axes":
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax


def short(name: str) -> str:
    name = plain(name)
    return name if len(name) <= 28 else name[:27] + "…"


def _lambda_axis(ax: "Axes", lambdas: Array) -> None:
    """Logarithmic and falling, so that models grow to the right."""
    positive = lambdas[lambdas > 0]
    if positive.size == lambdas.size:
        ax.set_xscale("log")
        # Over a short range, matplotlib's own labels are too few, or run into each other.
        if positive.size and 3 < positive.max() / positive.min() < 100:
            ax.xaxis.set_major_locator(pyplot().LogLocator(subs=(1, 2, 5)))
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter("")
    else:
        ax.set_xscale("symlog", linthresh=positive.min() if positive.size else 1.0, linscale=0.3)
    ax.xaxis.set_inverted(True)


def _active_counts(ax: "Axes", position: Array, n_active: Array) -> None:
    along = ax.xaxis.get_transform().transform(position)
    targets = np.linspace(along.min(), along.max(), 7)
    nearest = np.unique(np.abs(along - targets[:, None]).argmin(axis=1))
    top = ax.secondary_xaxis("top")
    top.set_xticks(position[nearest], [str(count) for count in n_active[nearest]])
    top.minorticks_off()
    top.set_xlabel("active columns")


def traces(
    ax: "Axes | None",
    position: Array,
    coef: sparse.csr_array,
    n_active: Array,
    names: Callable[[Array], list[str]],
    labels: int | Array,
    x_title: str,
    y_title: str,
) -> "Axes":
    """`labels` is how many of the largest traces to name, or which."""
    ax, peak = _axes(ax), np.zeros(coef.shape[1])
    np.maximum.at(peak, coef.indices, np.abs(coef.data))
    order = np.argsort(-peak, kind="stable")[: np.count_nonzero(peak)]
    if isinstance(labels, np.ndarray):
        order, labels = np.append(labels, order[~np.isin(order, labels)]), labels.size
    values = coef[:, order[: max(_MOST_TRACES, labels)]].toarray()
    main, rest = values[:, :labels], values[:, labels:]
    if rest.size:  # one line, broken by NaN, draws far quicker than many
        gaps = np.full((1, rest.shape[1]), np.nan)
        across = np.tile(np.append(position, np.nan), rest.shape[1])
        ax.plot(across, np.vstack((rest, gaps)).T.ravel(), color="0.7", linewidth=0.6, zorder=1)
    lines = ax.plot(position, main, marker="o" if position.size == 1 else "") if main.size else []
    ax.axhline(0, color="0.3", linewidth=0.6)
    if x_title == "lambda":
        _lambda_axis(ax, position)
    ax.margins(x=0)
    if order.size > values.shape[1]:
        y_title += f" (largest {values.shape[1]:,} of {order.size:,})"
    ax.set(xlabel=x_title, ylabel=y_title)
    low, high = ax.get_ylim()
    heights = _spread((main[-1] - low) / (high - low))
    for name, line, end, height in zip(names(order[:labels]), lines, main[-1], heights):
        leader = {
            "arrowstyle": "-",
            "color": line.get_color(),
            "linewidth": 0.5,
            "relpos": (0, 0.5),
        }
        ax.annotate(
            short(name),
            (position[-1], end),
            (1.04, height),
            textcoords="axes fraction",
            arrowprops=leader,
            color=line.get_color(),
            va="center",
            annotation_clip=False,
            **AS_TEXT,
        )
    _active_counts(ax, position, n_active)
    return ax


def _spread(heights: Array) -> Array:
    """The nearest heights between 0 and 1 at which labels do not overlap."""
    from scipy.optimize import isotonic_regression

    order = np.argsort(heights)
    steps = min(0.045, 1 / max(heights.size, 1)) * np.arange(heights.size)
    spread = np.empty(heights.size)
    if heights.size:
        spread[order] = (
            np.clip(isotonic_regression(heights[order] - steps).x, 0, 1 - steps[-1]) + steps
        )
    return spread


def curve(
    ax: "Axes | None",
    lambdas: Array,
    mean: Array,
    se: Array,
    best: int,
    n_active: Array,
    marks: dict[str, float],
    reference: tuple[str, float],
    metric: str,
) -> "Axes":
    ax, shown = _axes(ax), np.isfinite(mean)
    ax.errorbar(
        lambdas[shown], mean[shown], se[shown], fmt="o", markersize=3, ecolor="0.75", color="C3"
    )
    for (name, lam), style in zip(marks.items(), ("--", ":")):
        ax.axvline(lam, color="0.2", linestyle=style, linewidth=1, label=f"{name} = {lam:.3g}")
    ax.axhline(reference[1], color="C0", linewidth=1, label=reference[0])
    # Past its best a score may explode, and would flatten the part that matters.
    before_best = np.append(mean[: best + 1][shown[: best + 1]], reference[1])
    reach = max(np.ptp(before_best), 3 * se[best])
    if 0 < reach < np.inf:
        low, high = before_best.min() - reach, before_best.max() + reach
        ends = np.concatenate(((mean - se)[shown], (mean + se)[shown], before_best))
        low, high = max(np.nanmin(ends), low), min(np.nanmax(ends), high)
        ax.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))
    _lambda_axis(ax, lambdas[shown])
    ax.set_xlabel("lambda")
    ax.set_ylabel(plain(metric), parse_math=False)
    ax.legend()
    _active_counts(ax, lambdas[shown], n_active[shown])
    return ax


def frequencies(ax: "Axes | None", names: list[str], frequency: Array, threshold: float) -> "Axes":
    ax, rows = _axes(ax), np.arange(len(names))
    ax.barh(rows, frequency, color=np.where(frequency >= threshold, "C0", "0.75"))
    ax.axvline(
        threshold, color="0.2", linestyle="--", linewidth=1, label=f"threshold = {threshold:g}"
    )
    ax.set_yticks(rows, list(map(short, names)), **AS_TEXT)
    ax.set(
        xlim=(0, 1), ylim=(len(names) - 0.4, -0.6), xlabel="share of half-samples that select it"
    )
    ax.legend(loc="lower right")
    return ax
