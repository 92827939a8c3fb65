"""What monitors measured: traces of state, and sliding windows."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spikesim.data.readings import Readings, SynapseReadings, TraceReadings, WindowReadings, members, subject
from spikesim.errors import InputError
from spikesim.plots import style
from spikesim.plots.style import TimeAxis
from spikesim.support.checks import Array
from spikesim.units import format_us

HEIGHT = 1.5  # inches
_MAX_LINES = 8
_COLUMNS = 1500
_BLOCK_VALUES = 2**20


def plot_traces(*traces: TraceReadings | SynapseReadings, title: str | None = None) -> Figure:
    """A panel for each trace monitor: a line for each neuron or synapse, or shading when there are many.

    Args:
        *traces: Monitors of a `Trace`, or their readings.
        title: Of the figure.

    Examples:
        >>> from spikesim.models import IF
        >>> net = ss.Network()
        >>> source, cell = net.input("source", 2), net.population("cell", 1, IF(threshold=1.0))
        >>> link = net.connect(source, cell, ss.Dense([[0.5], [0.5]]))
        >>> sim = ss.Simulator(net)
        >>> trace = sim.monitor(cell, ss.Trace("v"))
        >>> raster = sim.run(ss.Spikes([0, 2000], [0, 1]), duration=5 * ms)
        >>> figure = plot_traces(trace.readings)
    """
    return _plot(traces, title)


def plot_windows(*windows: WindowReadings, title: str | None = None) -> Figure:
    """A panel each for s_hat and u_hat of each window monitor, drawn at the times the windows end.

    Args:
        *windows: Monitors of a `Window`, or their readings.
        title: Of the figure.

    Examples:
        >>> from spikesim.models import IF
        >>> net = ss.Network()
        >>> source, cell = net.input("source", 2), net.population("cell", 1, IF(threshold=1.0))
        >>> link = net.connect(source, cell, ss.Dense([[0.5], [0.5]]))
        >>> sim = ss.Simulator(net)
        >>> rates = sim.monitor(cell, ss.Window(2 * ms))
        >>> raster = sim.run(ss.Spikes([0, 1000], [0, 1]), duration=6 * ms)
        >>> figure = plot_windows(rates.readings)
    """
    return _plot(windows, title)


def readings_of(monitor: object) -> Readings:
    """Readings as they are, or those that a monitor holds."""
    readings = getattr(monitor, "readings", monitor)
    if not isinstance(readings, Readings):
        raise InputError(f"give what sim.monitor returned, or its readings; got {type(monitor).__name__}")
    return readings


def tables(readings: Readings) -> dict[str, Array]:
    """What to draw, by the label of its panel."""
    if isinstance(readings, WindowReadings):
        return {"ŝ (spikes/ms)": readings.s_hat, "û (potential/ms)": readings.u_hat}
    return {readings.variable: readings.values}


def draw_readings(axes: Axes, readings: Readings, label: str, time: TimeAxis) -> None:
    windowed = isinstance(readings, WindowReadings)
    detail = f"windows of {format_us(readings.width_us)}" if isinstance(readings, WindowReadings) else ""
    style.heading(axes, f"{subject(readings)}: {label}", detail)
    values, (noun, numbers) = tables(readings)[label], members(readings)
    if not len(readings.t) or not len(numbers):
        style.note(axes, "no readings")
        return
    x, starts = time(readings.t), np.arange(0, len(readings.t), -(-len(readings.t) // _COLUMNS))
    if len(numbers) > _MAX_LINES:
        _shade(axes, x, values, starts, numbers, label)
        axes.set_ylabel(noun)
        return
    values = values[:]  # they may still be in a file
    if len(starts) < len(values):  # each bin's lowest and highest, so that no peak is lost
        ranges = [extreme.reduceat(values, starts) for extreme in (np.minimum, np.maximum)]
        x, values = np.repeat(x[starts], 2), np.stack(ranges, axis=1).reshape(2 * len(starts), -1)
    for number, member in enumerate(numbers):
        axes.plot(
            x,
            values[:, number],
            color=style.colour(number),
            linewidth=1.0,
            marker="." if len(x) < 30 else "",
            drawstyle="steps-post" if windowed else "default",
            label=f"{noun} {member}",
        )
    axes.set_ylabel(style.plain(label))
    if (noun, label) != ("synapse", "reward"):  # that is one number for the connection
        style.legend(axes)


def _shade(axes: Axes, x: Array, values: Array, starts: Array, numbers: Array, label: str) -> None:
    groups = np.arange(0, len(numbers), -(-len(numbers) // 200))
    edges, parts = np.append(starts, len(x)), []
    step = max(_BLOCK_VALUES // (int(edges[1]) * len(numbers)), 1)  # bins at a time, as the values may be in a file
    for cuts in (edges[first : first + step + 1] for first in range(0, len(starts), step)):
        by_bin = np.add.reduceat(values[cuts[0] : cuts[-1]], cuts[:-1] - cuts[0])
        parts.append(np.add.reduceat(by_bin, groups, axis=1))
    sums = np.concatenate(parts)
    means = sums / np.outer(np.diff(edges), np.diff(groups, append=len(numbers)))
    limit, signed = style.bright_limit(means), (means < 0).any()
    half_step = (x[1] - x[0]) / 2 if len(x) > 1 else 0.5
    image = axes.imshow(
        means.T,
        cmap=style.POLARITY if signed else style.shades(style.OFF),
        vmin=-limit if signed else 0,
        vmax=limit,
        extent=(x[0] - half_step, x[-1] + half_step, -0.5, len(numbers) - 0.5),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    ticks = np.linspace(0, len(numbers) - 1, 4).astype(int)
    axes.set_yticks(ticks, [str(number) for number in numbers[ticks]])
    style.colour_bar(axes, image, style.plain(label))


def _plot(given: Iterable[object], title: str | None) -> Figure:
    monitors = [readings_of(each) for each in given]
    wanted = [(readings, label) for readings in monitors for label in tables(readings)]
    ends = [int(readings.t[end]) for readings in monitors if len(readings.t) for end in (0, -1)] or [0]
    count, time = max(len(wanted), 1), TimeAxis(min(ends), max(ends))
    figure = style.new_figure((HEIGHT + 0.7) * count + 0.4, title)
    panels = style.stacked_axes(figure, [HEIGHT] * count)
    for axes, (readings, label) in zip(panels, wanted, strict=False):
        draw_readings(axes, readings, label, time)
    time.label(panels[-1])
    return figure
