"""`spikesim plot`: draw a file."""

import json
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spikesim.cli import options
from spikesim.cli.files import kind_of
from spikesim.errors import InputError
from spikesim.units import format_us

if TYPE_CHECKING:
    from spikesim.io.recordings import ReadOptions

_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".gif")


@dataclass(frozen=True)
class Request:
    """What to draw, apart from where to."""

    file: Path
    reading: ReadOptions
    recording: Path | None = None
    populations: list[str] | None = None
    start: timedelta | None = None
    stop: timedelta | None = None
    frame: timedelta | None = None


def plot(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A recording, a raster or a saved network.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="A .png, .pdf, .svg or .jpg picture, or a .gif animation."),
    ],
    recording: Annotated[
        Path | None, options.flag("RECORDING", "A recording to show beside a raster.", "--input")
    ] = None,
    population: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Draw only this population. May be repeated.")
    ] = None,
    start: options.Start = None,
    stop: options.Stop = None,
    frame: Annotated[timedelta | None, options.duration_option("The time that a frame of a .gif covers.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
    reading: options.Reading = None,
) -> None:
    """Draw a recording, a raster or a network's weights.

    Example: spikesim plot run.h5 --input recording.aedat -o run.gif
    """
    check_picture(output, force, [file, recording])
    if frame is not None and not _is_animation(output):
        raise InputError("--frame is for an animation: end the output's name in .gif")
    from spikesim.io.output import replacing

    kind = kind_of(file, _KINDS)
    with replacing(output, force) as draft:
        _KINDS[kind](Request(file, reading, recording, population or None, start, stop, frame), draft)
    typer.echo(json.dumps({"kind": kind, "output": str(output)}) if as_json else f"wrote {output}")


def check_picture(output: Path, force: bool, inputs: list[Path | None], beside: Path | None = None) -> None:
    """Refuse, before any work, a picture that could not be written, or that is the output it goes `beside`."""
    from spikesim.io.output import check_output

    check_output(output, force, inputs)
    if output.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{output}: a picture's name must end in one of {', '.join(_SUFFIXES)}")
    if beside and output.resolve() == beside.resolve():
        raise InputError(f"--plot and --output are both {beside}: give the picture another name")


def _draw_recording(request: Request, output: Path) -> None:
    if request.recording or request.populations:
        raise InputError(f"--input and --population are for a raster, but {request.file} is a recording")
    from spikesim import plots
    from spikesim.io.recordings import open_events

    events, start, stop = open_events(request.file, **request.reading), request.start, request.stop
    if _is_animation(output):
        plots.save_animation(output, events=events, start=start, stop=stop, frame=request.frame, overwrite=True)
    else:
        plots.plot_input(events, start, stop, request.file.name).savefig(output)


def _draw_raster(request: Request, output: Path) -> None:
    from spikesim import plots
    from spikesim.io.raster import describe_readings, open_readings, read_raster
    from spikesim.io.recordings import open_events

    file, start, stop = request.file, request.start, request.stop
    raster = read_raster(file, request.populations, start, stop)
    if raster.start == raster.stop and (start, stop) != (None, None):
        whole = read_raster(file)
        raise InputError(
            f"nothing lies between --start and --stop: {file} runs from "
            f"{format_us(whole.start)} to {format_us(whole.stop)}"
        )
    events = None
    if request.recording:
        kind_of(request.recording, ["recording"])
        events = open_events(request.recording, **request.reading)
    if _is_animation(output):
        plots.save_animation(
            output, raster, events, populations=request.populations, frame=request.frame, overwrite=True
        )
        return
    monitors = [
        name
        for name, about in describe_readings(file).items()
        if not request.populations or about["population"] in request.populations
    ]
    with ExitStack() as stack:
        readings = stack.enter_context(open_readings(file, monitors, start, stop)) if monitors else {}
        figure = plots.plot_run(raster, events, readings, request.populations, file.name)
    figure.savefig(output)


def _draw_network(request: Request, output: Path) -> None:
    if request.recording or (request.start, request.stop) != (None, None) or _is_animation(output):
        raise InputError(f"--input, --start, --stop and .gif are for spikes in time, but {request.file} is a network")
    from spikesim.io.network.outline import read_outline
    from spikesim.plots.weights import plot_connections

    outline, wanted = read_outline(request.file), request.populations
    if unknown := [name for name in wanted or () if name not in outline.populations]:
        raise InputError(f"{request.file} has no population {unknown[0]!r}; it has {list(outline.populations)}")
    links = [link for link in outline.connections if not wanted or link.post in wanted]
    plot_connections([(f"{link.pre} → {link.post}", link.wiring) for link in links], request.file.name).savefig(output)


def _is_animation(output: Path) -> bool:
    return output.suffix.lower() == ".gif"


# How to draw each kind of file.
_KINDS = {"recording": _draw_recording, "raster": _draw_raster, "network": _draw_network}
