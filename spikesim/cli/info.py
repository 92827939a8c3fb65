"""`spikesim info`: describe a file, or a folder of recordings."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spikesim.cli import info_folders, info_networks, options
from spikesim.cli.files import kind_of
from spikesim.cli.printing import Facts, print_facts, print_table
from spikesim.units import format_us

if TYPE_CHECKING:
    from spikesim.io.recordings import ReadOptions


def info(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="PATH", help="A recording, raster, network, checkpoint or NIR graph; or a folder to train on."
        ),
    ],
    as_json: options.Json = False,
    folder_options: options.Folder = None,
) -> None:
    """Describe a file, or a folder of your own recordings.

    Example: spikesim info my-recordings
    """
    from spikesim.io.datasets import RecordingFolder
    from spikesim.io.network.description import network_file
    from spikesim.io.recordings import ReadOptions

    file = network_file(file) if network_file(file).is_file() else file
    if file.is_dir():
        kind, show = "recordings", info_folders.show_folder
        facts = info_folders.describe_folder(RecordingFolder(file, **folder_options))
    else:
        kind = kind_of(file, _KINDS)
        describe, show = _KINDS[kind]
        reading: Any = {name: folder_options[name] for name in ReadOptions.__annotations__}
        facts = describe(file, reading)
    if as_json:
        print(json.dumps({"kind": kind, **facts}))
    else:
        show(file, facts)


def _describe_recording(path: Path, reading: ReadOptions) -> Facts:
    import numpy as np

    from spikesim.io.recordings import open_events

    recording = open_events(path, **reading)
    events, on, first, last = 0, 0, None, None
    for block in recording.blocks():
        if len(block.t):
            events, on = events + len(block.t), on + int(np.count_nonzero(block.p))
            first, last = int(block.t[0]) if first is None else first, int(block.t[-1])
    _, height, width = recording.shape
    facts = {"format": recording.format, "events": events, "on": on, "t_first": first, "t_last": last}
    return facts | {"width": width, "height": height} | {name: int(getattr(recording, name)) for name in _REPAIRS}


def _show_recording(path: Path, facts: Facts) -> None:
    events, on = facts["events"], facts["on"]
    rows = [
        ("sensor", f"{facts['width']} wide, {facts['height']} high"),
        ("events", f"{events:,} ({on:,} ON, {events - on:,} OFF)"),
    ]
    if events:
        rows.append(("time", _span(facts["t_first"], facts["t_last"])))
        if duration := facts["t_last"] - facts["t_first"]:
            rows.append(("rate", f"{events * 1e6 / duration:,.0f} events/s"))
    rows += [(name, f"{facts[name]:,} {meaning}") for name, meaning in _REPAIRS.items() if facts[name]]
    print_facts(f"{path}: recording, {facts['format']}", rows)


def _describe_raster(path: Path, _: ReadOptions) -> Facts:
    from spikesim.io.raster import describe_readings, read_raster

    raster = read_raster(path)
    populations = {
        name: {"shape": raster.shapes[name], "spikes": raster.count(name), "rate_hz": raster.rate_hz(name)}
        for name in raster
    }
    return {
        "complete": raster.complete,
        "start": raster.start,
        "stop": raster.stop,
        "spikes": sum(raster.count(name) for name in raster),
        "populations": populations,
        "monitors": describe_readings(path),
        "about": raster.about,
    }


def _show_raster(path: Path, facts: Facts) -> None:
    rows = [("time", _span(facts["start"], facts["stop"])), ("spikes", f"{facts['spikes']:,}")]
    if not facts["complete"]:
        rows.insert(0, ("incomplete", f"the run was cut short; this is all of it up to {format_us(facts['stop'])}"))
    print_facts(f"{path}: raster", [*rows, *facts["about"].items()])
    print_table(
        ["population", "shape", "spikes", "mean rate"],
        (
            [
                name,
                " x ".join(map(str, about["shape"])),
                f"{about['spikes']:,}",
                f"{about['rate_hz']:,.2f} Hz",
            ]
            for name, about in facts["populations"].items()
        ),
    )
    if monitors := facts["monitors"]:
        headings = ["monitor", *next(iter(monitors.values()))]
        print_table(headings, ([name, *about.values()] for name, about in monitors.items()))


def _span(first: int, last: int) -> str:
    return f"{format_us(last - first)}, from {format_us(first)} to {format_us(last)}"


_REPAIRS = {
    "skipped": "words that are no pixel's event",
    "dropped": "stray events, outside the sensor or out of step",
    "reordered": "events put back in order of time",
    "wraps": "counter wraps undone",
    "resets": "clock resets bridged",
}

# For each kind of file: how to gather its facts, and how to show them to a person.
_KINDS = {
    "recording": (_describe_recording, _show_recording),
    "raster": (_describe_raster, _show_raster),
    "network": (info_networks.describe_network, info_networks.show_network),
    "simulation": (info_networks.describe_simulation, info_networks.show_simulation),
    "checkpoint": (info_networks.describe_training, info_networks.show_training),
    "NIR graph": (info_networks.describe_graph, info_networks.show_graph),
}
