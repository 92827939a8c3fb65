"""`spikesim run`: simulate a network on a recording, and record its spikes."""

import json
import math
import time
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spikesim.cli import built_in, options
from spikesim.cli.networks import read_network, refuse_nir_options
from spikesim.cli.plot import check_picture
from spikesim.cli.printing import print_facts, progress_bar
from spikesim.data.events import Events
from spikesim.errors import InputError
from spikesim.network import Network
from spikesim.network.monitors import Trace, Window
from spikesim.simulator import Simulator
from spikesim.support.checks import Shape
from spikesim.synthetic import moving_shape
from spikesim.units import format_us, ms, second

if TYPE_CHECKING:
    from spikesim.io import Recording

_SYNTHETIC = "a synthetic stream (no recording was given)"


def run(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.h5", help="The raster of spikes to write.")],
    file: Annotated[
        Path | None,
        typer.Argument(metavar="RECORDING", help="A camera's events. Without one, a synthetic stream is used."),
    ] = None,
    network: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A Python file with build(input_shape), a saved network, the folder that train wrote, or a NIR graph. "
            "Without one, a built-in network passes what moves and drops the noise.",
        ),
    ] = None,
    plot: Annotated[Path | None, options.flag("FILE.png", "Also draw the run: a picture, or a .gif animation.")] = None,
    trace: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME:0,5", help="Record the potential of these neurons of a population every ms. May be repeated."
        ),
    ] = None,
    window: Annotated[
        timedelta | None,
        options.duration_option(
            "Record each neuron's firing rate (s_hat) and potential at its spikes (u_hat) in windows this long."
        ),
    ] = None,
    compress: Annotated[
        bool, options.switch("Write a smaller file, which libsonata cannot read.", "--compress")
    ] = False,
    plugin: options.Plugin = None,
    nir_options: options.Nir = None,
    threads: options.Threads = None,
    force: options.Force = False,
    as_json: options.Json = False,
    reading: options.Reading = None,
) -> None:
    """Simulate a network on a recording, and record its spikes.

    Example: spikesim run recording.aedat -o run.h5 --plot run.png
    """
    from spikesim.io import RasterWriter, open_events
    from spikesim.io.output import check_output, superseding
    from spikesim.plugins.scripts import files_opened

    inputs = [file, network, *(plugin or [])]
    check_output(output, force, inputs)
    if plot is not None:
        check_picture(plot, force, inputs, beside=output)
    events = moving_shape(3 * second) if file is None else open_events(file, **reading)
    with files_opened() as inputs_of_the_network:
        net = _network(network, events.shape, plugin or [], **nir_options)
    for path in filter(None, [output, plot]):
        check_output(path, force, inputs_of_the_network)
    about = {"input": file.name if file else _SYNTHETIC, "network": network.name if network else "the built-in network"}

    with superseding(output, force) as path:
        with progress_bar("Compiling (first use only)") as bar:
            sim = Simulator(net, threads=threads)
            for chosen in trace or []:
                sim.monitor(*_trace(chosen))
            if window is not None:
                for name in net.populations:
                    sim.monitor(name, Window(window))
            began = time.perf_counter()
            with RasterWriter(path, compress=compress, about=about | {"seed": net.seed}) as writer:
                bar(description="Simulating", total=1)
                raster = sim.run(events, record=writer, progress=lambda now: bar(completed=_share_done(events, now)))
            seconds = time.perf_counter() - began
        if plot is not None:
            _draw(path, events, plot, force, about["input"])
    span, stats = raster.stop - raster.start, sim.stats
    summary = about | {
        "synthetic": file is None,
        "events": stats.events,
        "spikes": sum(stats.spikes.values()),
        "spikes_by_population": stats.spikes,
        "synaptic_operations": stats.synaptic_operations,
        "simulated_us": span,
        "seconds": seconds,
        "times_real_time": span / 1e6 / seconds,
        "output": str(output),
        "plot": plot and str(plot),
    }
    if as_json:
        typer.echo(json.dumps(summary))
    else:
        _print_summary(summary)


def _network(path: Path | None, shape: Shape, plugins: list[Path], **nir_options: Any) -> Network:
    if path is None:
        refuse_nir_options("the built-in network", **nir_options)
        return built_in.build(shape)
    net = read_network(path, plugins, shape, **nir_options)
    if len(net.inputs) != 1:
        raise InputError(f"{path} must have one input, for the recording, but has {list(net.inputs) or 'none'}")
    (entry,) = net.inputs.values()
    if entry.shape not in (shape, (math.prod(shape),)):
        advice = _how_to_fit(entry.shape, shape, path)
        raise InputError(f"{path} takes input of shape {entry.shape}, but the events have {shape}: {advice}")
    return net


def _how_to_fit(wanted: Shape, given: Shape, path: Path) -> str:
    """What to do about events that are not of the shape that a network takes."""
    if path.suffix == ".py":
        return "in build(input_shape), make the input with net.input(name, input_shape)"
    if len(wanted) != 3 or wanted[0] != 2:
        return "it was not made for a camera's ON and OFF events; to test it on images, use spikesim evaluate"
    if wanted[1] >= given[1] and wanted[2] >= given[2]:
        return f"to place them in the top left of that larger sensor, give --shape {wanted[2]}x{wanted[1]}"
    return (
        "use a recording from the camera it was made for, or in Python fit this one to it "
        "with Downsample and Crop from spikesim.transforms"
    )


def _trace(text: str) -> tuple[str, Trace]:
    name, _, numbers = text.rpartition(":")
    if not name or not all(number.strip().isdecimal() for number in numbers.split(",")):
        raise InputError(f"--trace takes a population and neuron numbers, such as hidden:0,5; got {text!r}")
    return name, Trace("v", every=1 * ms, neurons=[int(number) for number in numbers.split(",")])


def _share_done(events: Events | Recording, now: int) -> float:
    return now / max(int(events.t[-1]), 1) if isinstance(events, Events) else events.progress


def _draw(raster_path: Path, events: Events | Recording, picture: Path, force: bool, title: str) -> None:
    from spikesim import plots
    from spikesim.io.output import replacing
    from spikesim.io.raster import open_readings, read_raster

    raster = read_raster(raster_path)
    with replacing(picture, force) as draft:
        if picture.suffix.lower() == ".gif":
            plots.save_animation(draft, raster, events, overwrite=True)
        else:
            with open_readings(raster_path) as readings:
                figure = plots.plot_run(raster, events, readings, None, title)
            figure.savefig(draft)


def _print_summary(summary: dict[str, Any]) -> None:
    by_population = ", ".join(f"{name} {count:,}" for name, count in summary["spikes_by_population"].items())
    speed = f"{summary['seconds']:.2f} s, {summary['times_real_time']:,.1f} times real time"
    print_facts(
        f"Ran {summary['network']} on {summary['input']}",
        [
            ("events", f"{summary['events']:,}"),
            ("spikes", f"{summary['spikes']:,} ({by_population})"),
            ("synaptic operations", f"{summary['synaptic_operations']:,}"),
            ("simulated", f"{format_us(summary['simulated_us'])} in {speed}"),
            ("wrote", ", ".join(filter(None, [summary["output"], summary["plot"]]))),
        ],
    )
