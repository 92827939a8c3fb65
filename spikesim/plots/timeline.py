"""What a classifier said through a recording, beside the truth."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from spikesim.data.labels import Span, true_labels
from spikesim.errors import InputError
from spikesim.plots import style
from spikesim.support import checks
from spikesim.support.checks import Array

_MOST_NAMED_ROWS = 40


def plot_timeline(
    t_us: ArrayLike,
    labels: ArrayLike,
    confidence: ArrayLike | None = None,
    truth: Sequence[Span] = (),
    title: str | None = None,
) -> Figure:
    """A classifier's answers over time: a row for each class, with a bar wherever it was the answer.

    Args:
        t_us: The rising times of the answers, in microseconds.
        labels: The answer at each time. Real values, as [time, value], are drawn as curves.
        confidence: Of each answer, from 0 to 1. Where it is NaN, the answer names no class.
        truth: The (start, stop, label) of what really happened, in microseconds.
        title: Of the figure.

    Examples:
        >>> figure = plot_timeline([1000, 2000, 3000], ["wave", "wave", "clap"], truth=[(0, 3000, "wave")])
    """
    t, answers = checks.times(t_us, "t_us"), np.asarray(labels)
    sure = np.ones(len(t)) if confidence is None else np.asarray(confidence, float)
    checks.same_length("plot_timeline", t_us=t, labels=np.empty(len(answers)), confidence=sure)
    if not len(t):
        raise InputError("there are no answers to plot")
    step = t[1] - t[0] if len(t) > 1 else 2
    edges = np.append(t, t[-1] + step) - step // 2
    time = style.TimeAxis(edges[0], edges[-1])
    if answers.ndim == 2:
        return _plot_values(time, t, answers, title)
    names = np.where(np.isnan(sure), "", answers.astype(str))
    classes = sorted({*names.tolist(), *(str(label) for *_, label in truth)} - {""}, key=_numbers_first)
    height = float(np.clip(0.34 * len(classes), 1, 9))
    figure = style.new_figure(height + 1.9, title)
    rows, below = style.stacked_axes(figure, [height, 0.9])
    true = true_labels(t, truth)
    is_wrong = (names != true) & (true != "")
    for row, name in enumerate(classes):
        spans = [time([start, stop]) for start, stop, label in truth if str(label) == name]
        rows.broken_barh([(a, b - a) for a, b in spans], (row - 0.42, 0.84), color=style.FAINT, linewidth=0)
        for hue, chosen in ((style.OFF, ~is_wrong), (style.ON, is_wrong)):
            runs = time(edges[np.flatnonzero(np.diff((names == name) & chosen, prepend=False, append=False))])
            bars = list(zip(runs[::2], runs[1::2] - runs[::2], strict=True))
            rows.broken_barh(bars, (row - 0.2, 0.4), color=hue, linewidth=0.3)
    rows.set_ylim(max(len(classes), 1) - 0.4, -0.6)
    named = range(0, len(classes), len(classes) // _MOST_NAMED_ROWS + 1)
    rows.set_yticks(named, [style.plain(classes[row], 28) for row in named])
    if not classes:
        style.note(rows, "no class at any time")
    detail = ""
    if (true != "").any():
        detail = f"{np.mean((names == true)[true != '']):.1%} right where labelled"
        for hue, name in ((style.FAINT, "true label"), (style.OFF, "answer"), (style.ON, "wrong answer")):
            rows.fill_between([], [], color=hue, label=name)
        style.legend(rows)
    style.heading(rows, "class", detail)
    below.fill_between(time(edges), np.nan_to_num(np.append(sure, 0)), step="post", color=style.MUTED, linewidth=0)
    below.set(ylim=(0, 1), yticks=[0, 0.5, 1])
    style.heading(below, "confidence")
    time.label(below)
    return figure


def _numbers_first(name: str) -> tuple[float, str]:
    return float(name) if name.removeprefix("-").isdecimal() else np.inf, name


def _plot_values(time: style.TimeAxis, t: Array, values: Array, title: str | None) -> Figure:
    figure = style.new_figure(3.2, title)
    (axes,) = style.stacked_axes(figure, [1])
    for number, column in enumerate(values.T):
        axes.plot(time(t), column, color=style.colour(number), linewidth=1, label=f"value{number}")
    style.legend(axes)
    time.label(axes)
    return figure
