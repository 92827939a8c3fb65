"""What the camera saw, and where a population fired."""

from datetime import timedelta

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from spikesim.data.raster import Raster
from spikesim.errors import InputError
from spikesim.plots import streams, style
from spikesim.plots.raster import Names, chosen, draw_rate, titled
from spikesim.plots.streams import Input, Stream
from spikesim.plots.style import TimeAxis
from spikesim.support.checks import Array
from spikesim.units import format_us

_SNAPSHOTS = 6
_SNAPSHOT_US = 50_000
_SNAPSHOT_SIDE = 280  # about the pixels that one gets in the figure


def plot_input(
    events: Input, start: timedelta | None = None, stop: timedelta | None = None, title: str | None = None
) -> Figure:
    """A recording: events by pixel, snapshots with ON in orange and OFF in blue, and the event rate.

    Args:
        events: `Events`, a list of chunks, or `open_events(path)`.
        start: On the recording's clock. By default its first event.
        stop: On that clock. By default its end.
        title: Of the figure.

    Examples:
        >>> events = ss.Events(t=[0, 1000, 2000], x=[0, 1, 7], y=[0, 0, 7], p=[1, 0, 1], shape=(2, 8, 8))
        >>> figure = plot_input(events)
    """
    time = TimeAxis(*streams.input_span(events, start, stop))
    stream, edges = streams.input_stream(events, time.start, time.stop), time.edges(400)
    span = time.stop - time.start
    exposure = max(min(_SNAPSHOT_US, span // _SNAPSHOTS), 1)
    middles = time.start + span // _SNAPSHOTS * np.arange(_SNAPSHOTS) + span // (2 * _SNAPSHOTS)
    openings = middles - exposure // 2
    by_place, snapshots, rates = _tally(stream, edges, openings, exposure)

    picture_height = float(np.clip(4.1 * stream.shape[1] / stream.shape[2], 2.2, 4.4))
    figure = style.new_figure(picture_height + 2.1, title)
    above, below = figure.subfigures(2, 1, squeeze=False, height_ratios=[picture_height + 0.3, 1.8])[:, 0]
    left, right = above.subfigures(1, 2, squeeze=False, width_ratios=[4.7, 6.3])[0]
    draw_counts(style.tidy(left.subplots()), by_place.sum(axis=0), "input", "event")
    limit = style.bright_limit(snapshots)
    for axes, snapshot, opening in zip(style.axes_grid(right, _SNAPSHOTS, 3), snapshots, openings, strict=True):
        axes.imshow(snapshot, cmap=style.POLARITY, vmin=-limit, vmax=limit)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color=style.FAINT)
        axes.set_title(f"{format_us(exposure)} from {time.text(opening)}", color=style.MUTED, fontsize=8, pad=3, y=1)
    axes = style.tidy(below.subplots())
    for counts, hue, label in zip(rates, (style.OFF, style.ON), ("OFF", "ON"), strict=True):
        draw_rate(axes, time, edges, counts, hue, label)
    axes.set_ylabel("events/s")
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    style.legend(axes)
    time.label(axes)
    return figure


def plot_activity(raster: Raster, populations: Names = None, title: str | None = None) -> Figure:
    """Spikes by place, summed over channels.

    Args:
        raster: Of a run, or read from a file.
        populations: A name, or several; a flat one is folded into a square. By default those of the first 12 that have
            a height and a width.
        title: Of the figure.

    Examples:
        >>> raster = ss.Raster({"maps": ss.Spikes([1000, 6000], [0, 5])}, {"maps": (1, 4, 4)}, start=0, stop=10_000)
        >>> figure = plot_activity(raster)
    """
    names = [name for name in chosen(raster, populations) if populations or streams.is_camera_shaped(raster, name)]
    if not names:
        raise InputError(f"no population has a height and a width to draw; the shapes are {dict(raster.shapes)}")
    columns = min(len(names), 3)
    figure = style.new_figure(
        3.5 * -(-len(names) // columns), titled(raster, title, populations), 4.2 * columns, pictures=True
    )
    for axes, name in zip(style.axes_grid(figure, len(names), columns), names, strict=True):
        draw_counts(axes, total(streams.activity_stream(raster, name), raster), name, "spike")
    return figure


def total(stream: Stream, raster: Raster) -> Array:
    """A stream's counts by pixel over the span of a run."""
    return np.asarray(next(streams.frames(stream, np.array([raster.start, raster.stop + 1]))).sum(axis=0))


def draw_counts(axes: Axes, counts: Array, name: str, noun: str) -> None:
    image = axes.imshow(counts, cmap="magma", norm=PowerNorm(0.6, 0, style.bright_limit(counts)))
    axes.set(xticks=[], yticks=[], xlabel=style.counted(int(counts.sum()), noun))
    axes.spines[:].set_visible(False)
    style.heading(axes, style.shortened(name, 28))
    style.colour_bar(axes, image, f"{noun}s per pixel", width=0.03)


def _tally(stream: Stream, edges: Array, openings: Array, exposure: int) -> tuple[Array, Array, Array]:
    """In one pass: counts by place, the snapshots, and counts by polarity and time bin."""
    counts = np.zeros(stream.shape, np.int64)
    snapshots = np.zeros((len(openings), *stream.shape), np.int64)
    rates = np.zeros((2, len(edges) - 1), np.int64)
    for t, places in stream.blocks:
        np.add.at(counts.reshape(-1), places, 1)
        for snapshot, opening in zip(snapshots, openings, strict=True):
            np.add.at(snapshot.reshape(-1), places[slice(*np.searchsorted(t, [opening, opening + exposure]))], 1)
        cuts = np.searchsorted(t, edges)
        on = np.diff(np.searchsorted(np.flatnonzero(places >= counts[0].size), cuts))
        rates += [np.diff(cuts) - on, on]
    step = -(-max(stream.shape) // _SNAPSHOT_SIDE)
    for axis in (2, 3):
        snapshots = np.add.reduceat(snapshots, np.arange(0, snapshots.shape[axis], step), axis)
    return counts, streams.by_polarity(snapshots.swapaxes(0, 1)), rates
