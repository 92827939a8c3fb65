"""The look that all figures share, set on each figure and never on matplotlib's global settings."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap
from matplotlib.figure import Figure, FigureBase
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from spikesim.data.display import printable
from spikesim.support.checks import Array
from spikesim.units import format_us

WIDTH = 11.0  # inches
INK, MUTED, FAINT = "#1d2433", "#667085", "#d0d5dd"
ON, OFF = "#e8590c", "#1c6fd1"
POLARITY = LinearSegmentedColormap.from_list("polarity", ["#0b3b7a", OFF, "white", ON, "#8a2b00"], 255)
_COLOURS = (OFF, ON, "#0f9773", "#9148c9", "#d6336c", "#b8860b", "#1098ad", "#59657a")


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks show the figure through this, since pyplot does not know of it."""
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def new_figure(height: float, title: str | None, width: float = WIDTH, *, pictures: bool = False) -> Figure:
    """`pictures` says that all panels have square pixels, and are to be packed together."""
    layout = ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.06, compress=pictures)
    figure = _Figure((width, height + 0.35 * bool(title)), dpi=140, facecolor="white", layout=layout)
    if title:
        figure.suptitle(plain(title, 110), x=0.008, ha="left", color=INK, fontsize=13, fontweight="bold")
    return figure


def stacked_axes(figure: FigureBase, heights: Sequence[float]) -> list[Axes]:
    """Panels one above another, on one horizontal axis."""
    grid = figure.subplots(len(heights), 1, sharex=True, squeeze=False, height_ratios=heights)
    return [tidy(axes) for axes in grid[:, 0]]


def axes_grid(figure: FigureBase, count: int, columns: int) -> list[Axes]:
    grid = figure.add_gridspec(-(-count // columns), columns)
    return [tidy(figure.add_subplot(grid[place])) for place in range(count)]


def tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT)
    axes.tick_params(color=FAINT, labelcolor=MUTED, labelsize=8, length=3)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set(color=MUTED, fontsize=9)
        axis.get_offset_text().set(color=MUTED, fontsize=8)
    return axes


def plain(text: object, limit: int = 60) -> str:
    """Users' text, shortened, and with nothing that matplotlib would take for mathematics."""
    return shortened(text, limit).replace("$", r"\$")


def shortened(text: object, limit: int) -> str:
    shown = printable(text)
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"


def heading(axes: Axes, text: str, detail: str = "") -> None:
    """At a fixed height, since searching for one takes a fifth of the drawing. An axis's 1e6 moves aside."""
    axes.set_title(plain(text), loc="left", color=INK, fontsize=10, fontweight="bold", pad=5, y=1)
    axes.set_title(plain(detail, 90), loc="right", color=MUTED, fontsize=8.5, pad=5, y=1)
    axes.yaxis.get_offset_text().set_horizontalalignment("right")


def note(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center", color=MUTED)


def legend(axes: Axes) -> None:
    axes.legend(
        frameon=False,
        fontsize=8,
        labelcolor=MUTED,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        handlelength=1.0,
        borderaxespad=0.2,
        labelspacing=0.25,
    )


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def shades(hue: str) -> Colormap:
    return LinearSegmentedColormap.from_list("shades", [(0, "white"), (0.6, hue), (1, INK)])


def colour_bar(axes: Axes, image: ScalarMappable, label: str, width: float = 0.012) -> None:
    """A thin scale beside a panel. As an inset, it leaves stacked panels in line."""
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1 + width, 0, width, 1)), ticks=MaxNLocator(4))
    bar.ax.spines["outline"].set_visible(False)
    tidy(bar.ax).set_ylabel(label, fontsize=8)


def bright_limit(values: Array) -> float:
    """The top of a colour scale, set so that a few hot pixels do not dim the rest."""
    present = np.abs(values[(values != 0) & np.isfinite(values)])
    return float(np.percentile(present, 99.5)) if present.size else 1.0


def whole_ticks(count: int = 4) -> MaxNLocator:
    return MaxNLocator(count, integer=True, min_n_ticks=1)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class TimeAxis:
    """Places microseconds on an axis. A short span far from the clock's zero is shown from its start."""

    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop = int(start), max(int(stop), int(start) + 1)
        span = self.stop - self.start
        self._origin = self.start if abs(self.start) > 1000 * span else 0
        self._unit, self._scale = ("s", 1e6) if span >= 2e6 else ("ms", 1e3) if span >= 2e3 else ("µs", 1.0)

    def __call__(self, t: ArrayLike) -> Array:
        return np.asarray((np.asarray(t) - self._origin) / self._scale)

    def text(self, t: ArrayLike) -> str:
        return f"{self(t):.2f} {self._unit}"

    def label(self, axes: Axes) -> None:
        axes.set_xlim(*self([self.start, self.stop]))
        axes.ticklabel_format(axis="x", useOffset=False)
        since = f" since {format_us(self._origin)}" if self._origin else ""
        axes.set_xlabel(f"time{since} ({self._unit})")

    def edges(self, most: int) -> Array:
        """Edges of at most `most` bins. A round width keeps spikes on a grid from making false stripes."""
        span = self.stop - self.start
        width = next(step * 10**power for power in range(20) for step in (1, 2, 5) if step * 10**power * most >= span)
        # The last bin takes the remainder: a sliver of its own would show as a false peak or dip.
        return np.append(self.start + width * np.arange(max(round(span / width), 1)), self.stop)
