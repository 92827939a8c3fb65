"""A GIF of input beside activity. Frames are composed as palette indices, with no figure to draw."""

import io
import os
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import colormaps, font_manager
from matplotlib.colors import to_rgb
from PIL import Image, ImageDraw, ImageFont

from spikesim.data.raster import Raster
from spikesim.errors import InputError
from spikesim.plots import streams, style
from spikesim.plots.raster import Names, chosen
from spikesim.plots.streams import Input, Stream
from spikesim.support.checks import Array
from spikesim.units import format_us, to_us

_SIDE, _MARGIN, _HEADING, _FOOTING = 384, 12, 32, 40  # pixels
_SHOWN_MS = 40
_USUAL_FRAMES, _MAX_FRAMES = 250, 1000
# The palette: white to ink, so that smoothed text falls inside it; OFF to ON; quiet to busy.
_GREYS, _LEVELS = 64, 95


def save_animation(
    path: str | os.PathLike[str],
    raster: Raster | None = None,
    events: Input | None = None,
    *,
    populations: Names = None,
    start: timedelta | None = None,
    stop: timedelta | None = None,
    frame: timedelta | None = None,
    overwrite: bool = False,
) -> int:
    """Write a GIF of the input, of each population's activity, or of both. A flat population is folded into a square.

    Args:
        path: The file to write.
        raster: The run to show, over its whole span.
        events: The input: `Events`, a list of chunks, or `open_events(path)`.
        populations: A name, or several. By default the first 12.
        start: For an input that is shown alone, where to begin on its clock.
        stop: Likewise, where to end.
        frame: The time that each frame covers; each is shown for 40 ms. By default that is real time, with a run of
            under a second slowed down and one of over ten seconds sped up.
        overwrite: Whether an existing file may be replaced.

    Returns:
        The number of frames.

    Examples:
        >>> raster = ss.Raster({"maps": ss.Spikes([1000, 6000], [0, 5])}, {"maps": (1, 4, 4)}, start=0, stop=10_000)
        >>> save_animation("activity.gif", raster, frame=5 * ms)
        2
    """
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} already exists: to replace it, give overwrite=True")
    if raster is not None:
        if start is not None or stop is not None:
            raise InputError("to animate part of a raster, give start and stop to read_raster")
        time = style.TimeAxis(raster.start, raster.stop)
    elif events is not None:
        time = style.TimeAxis(*streams.input_span(events, start, stop))
    else:
        raise InputError("an animation needs a raster, events or both")
    edges = _frame_edges(time, frame)
    sources: list[tuple[str, Callable[[], Stream]]] = []
    if events is not None:
        sources.append(("input", partial(streams.input_stream, events, time.start, time.stop)))
    if raster is not None:
        sources += [(name, partial(streams.activity_stream, raster, name)) for name in chosen(raster, populations)]
    if not sources:
        raise InputError("the raster has no population to animate")
    images = _compose([(name, _coloured(source, edges)) for name, source in sources], edges)
    content = io.BytesIO()
    next(images).save(content, "GIF", save_all=True, append_images=images, duration=_SHOWN_MS, loop=0, optimize=False)
    Path(path).write_bytes(content.getbuffer())
    return len(edges) - 1


def _frame_edges(time: style.TimeAxis, frame: timedelta | None) -> Array:
    span = time.stop - time.start
    if frame is None:
        width = max(min(_SHOWN_MS * 1000, span // 25), -(-span // _USUAL_FRAMES))
    else:
        width = to_us(frame, "frame", minimum=1)
    if span > width * _MAX_FRAMES:
        raise InputError(
            f"an animation has at most {_MAX_FRAMES} frames: choose a shorter span, "
            f"or a frame of at least {format_us(-(-span // _MAX_FRAMES))}"
        )
    return np.append(np.arange(time.start, time.stop, width), time.stop)


def _coloured(source: Callable[[], Stream], edges: Array) -> Iterator[Image.Image]:
    """A stream's frames on one colour scale, which a first pass finds."""

    def values() -> Iterator[Array]:
        return (streams.by_polarity(frame) if signed else frame[0] for frame in streams.frames(source(), edges))

    channels, rows, columns = source().shape
    signed = channels == 2
    limit = np.median([style.bright_limit(frame) for frame in values() if frame.any()] or [1])
    scale = _SIDE / max(rows, columns)
    size = (max(round(columns * scale), 1), max(round(rows * scale), 1))
    for frame in values():
        level = np.clip(frame / limit, -1, 1).astype(np.float32)
        if scale < 1:
            level = np.asarray(Image.fromarray(level).resize(size, Image.Resampling.BOX))
        level = np.sign(level) * np.abs(level) ** 0.4  # so that single events show
        index = _GREYS + (level + 1) / 2 * (_LEVELS - 1) if signed else _GREYS + _LEVELS + level * (_LEVELS - 1)
        yield Image.fromarray(np.rint(index).astype(np.uint8)).resize(size, Image.Resampling.NEAREST)


def _compose(panels: list[tuple[str, Iterator[Image.Image]]], edges: Array) -> Iterator[Image.Image]:
    font, palette = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 15), _palette()
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    for number, pictures in enumerate(zip(*(frames for _, frames in panels), strict=True)):
        row_height = _HEADING + max(picture.height for picture in pictures)
        width, bottom = columns * (_SIDE + _MARGIN) + _MARGIN, -(-len(panels) // columns) * row_height
        image = Image.new("L", (width, bottom + _FOOTING))
        draw = ImageDraw.Draw(image)
        for place, ((name, _), picture) in enumerate(zip(panels, pictures, strict=True)):
            x, y = _MARGIN + place % columns * (_SIDE + _MARGIN), place // columns * row_height + _HEADING
            draw.text((x, y - 23), style.shortened(name, 36), _GREYS - 1, font)
            draw.rectangle((x - 1, y - 1, x + picture.width, y + picture.height), _GREYS // 5)
            image.paste(picture, (x, y))
        for share, grey in ((1, _GREYS // 6), ((number + 1) / (len(edges) - 1), _GREYS * 2 // 3)):
            draw.rectangle((_MARGIN, bottom + 8, _MARGIN + share * (width - 2 * _MARGIN), bottom + 10), grey)
        draw.text((_MARGIN, bottom + 16), f"{edges[number] / 1e6:.4f} s", _GREYS * 2 // 3, font)
        image.putpalette(palette)
        yield image


def _palette() -> bytes:
    greys = np.linspace((1, 1, 1), to_rgb(style.INK), _GREYS)
    polarity = style.POLARITY(np.linspace(0.15, 0.85, _LEVELS))[:, :3]
    activity = colormaps["magma"](np.linspace(0, 1, _LEVELS))[:, :3]
    return bytes(np.rint(np.vstack([greys, polarity, activity]) * 255).astype(np.uint8).tobytes())
