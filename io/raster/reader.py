"""Reading our rasters, and other programs' SONATA spike files, in part or whole."""

import bisect
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike

from spikesim.data.raster import Raster, StoredSpikes
from spikesim.data.readings import Readings, SynapseReadings, TraceReadings, WindowReadings
from spikesim.data.spikes import Spikes
from spikesim.errors import FormatError, InputError
from spikesim.io import hdf5
from spikesim.io.output import FilePath
from spikesim.io.raster.layout import KIND, VERSION
from spikesim.io.raster.populations import ForeignPopulation, OwnPopulation, Population, Selection
from spikesim.support import checks
from spikesim.support.checks import Array, Shape
from spikesim.units import MAX_TIME, format_us, to_us

Names = str | Iterable[str] | None


def read_raster(
    path: FilePath,
    populations: Names = None,
    start: timedelta | None = None,
    stop: timedelta | None = None,
    neurons: ArrayLike | Mapping[str, ArrayLike] | None = None,
) -> Raster:
    """Read the spikes of a raster file, or of another program's SONATA spike file.

    A population's spikes are read when they are first looked up.

    Args:
        path: The HDF5 file.
        populations: A name, or several. By default all.
        start: Keep the spikes from this time on, on the file's own clock.
        stop: Keep the spikes before this time.
        neurons: Keep only these flat indices: of every population or, as a dict, of those that it names. Spikes keep
            their indices, and populations their shapes.

    Examples:
        >>> raster = ss.Raster({"cells": ss.Spikes([10, 500], [0, 2])}, {"cells": (3,)}, start=0, stop=1000)
        >>> write_raster("run.h5", raster)
        >>> read_raster("run.h5", start=100 * us)["cells"].t.tolist()
        [500]
    """
    low, high = _span(start, stop)
    source = hdf5.Source(path)
    with hdf5.reading(path):
        if source.kind is None and isinstance(source.file.get("spikes"), h5py.Group):
            groups = _choose(_foreign_groups(source), populations, path, "population")
            foreign = {name: ForeignPopulation(source, group) for name, group in groups.items()}
            ends = [time for population in foreign.values() for time in population.ends] or [0]
            first, last = min(ends), max(ends)
            chosen: Mapping[str, Population] = foreign
            complete, about = True, {}
        else:
            source.check(KIND, VERSION)
            groups = _choose(_own_groups(source, "spikes"), populations, path, "population")
            attributes = source.file.attrs
            first, last = int(attributes["start_us"]), int(attributes["stop_us"])
            if not -MAX_TIME <= first <= last <= MAX_TIME:
                raise FormatError(f"{path} is damaged: it claims to run from {first} to {last} us")
            chosen = {name: OwnPopulation(source, group) for name, group in groups.items()}
            complete, about = bool(attributes["complete"]), dict(json.loads(attributes["about"]))
    low = min(max(low, first), last)
    high = max(min(high, last), low)
    shapes = {name: population.shape for name, population in chosen.items()}
    kept = _kept_neurons(neurons, shapes, path)
    selections = {name: Selection(low, high, kept.get(name)) for name in chosen}
    return Raster(_LazySpikes(chosen, selections), shapes, low, high, complete, about)


def read_readings(
    path: FilePath, names: Names = None, start: timedelta | None = None, stop: timedelta | None = None
) -> dict[str, Readings]:
    """Read what the monitors of a run recorded into a raster file.

    Args:
        path: The HDF5 file.
        names: A monitor's name, or several. By default all.
        start: Keep the readings from this time on, on the file's own clock.
        stop: Keep the readings before this time.

    Returns:
        The readings of each monitor, by its name.

    Examples:
        >>> from spikesim.models import IF
        >>> net = ss.Network()
        >>> link = net.connect(net.input("in", 2), net.population("out", 2, IF()), ss.Dense(np.eye(2)))
        >>> sim = ss.Simulator(net)
        >>> monitor = sim.monitor("out", ss.Trace("v", every=1 * ms), "potential")
        >>> with RasterWriter("run.h5") as writer:
        ...     raster = sim.run(duration=3 * ms, record=writer)
        >>> read_readings("run.h5")["potential"].t.tolist()
        [0, 1000, 2000]
    """
    with open_readings(path, names, start, stop) as monitors:
        return {name: _loaded(readings) for name, readings in monitors.items()}


@contextmanager
def open_readings(
    path: FilePath, names: Names = None, start: timedelta | None = None, stop: timedelta | None = None
) -> Iterator[dict[str, Readings]]:
    """As `read_readings`, for a plot in flat memory: the tables stay in the file, and are read by slices of rows."""
    span = _span(start, stop)
    with hdf5.open_file(path, KIND, VERSION) as source:
        groups = _choose(_monitor_groups(source), names, path, "monitor")
        yield {name: _read_monitor(source, group, *span) for name, group in groups.items()}


def describe_readings(path: FilePath) -> dict[str, dict[str, Any]]:
    """Each monitor's kind, population and size, without loading its readings. A connection stands as a population."""
    if not hdf5.Source(path).kind:
        return {}
    with hdf5.open_file(path, KIND, VERSION) as source:
        return {
            name: {
                "kind": hdf5.text_attribute(group, "kind"),
                "population": _subject(group),
                "neurons": len(_members(source, group)),
                "readings": len(source.dataset(group, "t_us", 1)),
            }
            for name, group in _monitor_groups(source).items()
        }


class _LazySpikes(StoredSpikes):
    def __init__(self, populations: Mapping[str, Population], selections: Mapping[str, Selection]) -> None:
        self._populations, self._selections = populations, selections
        self._loaded: dict[str, Spikes] = {}

    def blocks(self, name: str) -> Iterator[Spikes]:
        if name in self._loaded:
            return self._loaded[name].blocks()
        return self._populations[name].blocks(self._selections[name])

    def count(self, name: str) -> int:
        return self._populations[name].count(self._selections[name])

    def __getitem__(self, name: str) -> Spikes:
        if name not in self._loaded:
            self._loaded[name] = self._populations[name].load(self._selections[name])
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._populations

    def __iter__(self) -> Iterator[str]:
        return iter(self._populations)

    def __len__(self) -> int:
        return len(self._populations)

    def __reduce__(self) -> tuple[Any, ...]:
        """An open file cannot be copied or sent to another process, but its spikes can."""
        return dict, (dict(self),)

    def __repr__(self) -> str:
        return f"<stored spikes of {list(self)}>"


def _span(start: timedelta | None, stop: timedelta | None) -> tuple[int, int]:
    low = -MAX_TIME if start is None else to_us(start, "start", minimum=-MAX_TIME)
    high = MAX_TIME if stop is None else to_us(stop, "stop", minimum=-MAX_TIME)
    if high < low:
        raise InputError(f"stop ({format_us(high)}) is before start ({format_us(low)})")
    return low, high


def _own_groups(source: hdf5.Source, section: str) -> dict[str, h5py.Group]:
    return {hdf5.original_name(link): source.file[section][link] for link in source.file[section]}


def _monitor_groups(source: hdf5.Source) -> dict[str, h5py.Group]:
    return _own_groups(source, "readings") | (_own_groups(source, "synapses") if "synapses" in source.file else {})


def _subject(group: h5py.Group) -> str:
    return hdf5.original_name(group.attrs["connection" if group.attrs["kind"] == "synapses" else "population"])


def _members(source: hdf5.Source, group: h5py.Group) -> h5py.Dataset:
    return source.dataset(group, "synapses" if group.attrs["kind"] == "synapses" else "neurons", 1, "i")


def _foreign_groups(source: hdf5.Source) -> dict[str, h5py.Group]:
    spikes = source.file["spikes"]
    if isinstance(spikes.get("timestamps"), h5py.Dataset):  # early SONATA: one population, with no name
        return {"spikes": spikes}
    return {link: spikes[link] for link in spikes}


def _choose(available: Mapping[str, Any], names: Names, path: FilePath, noun: str) -> dict[str, Any]:
    wanted = list(available if names is None else [names] if isinstance(names, str) else names)
    for name in wanted:
        if name not in available:
            raise InputError(f"no {noun} {name!r} in {path}; choose from {list(available)}")
    return {name: available[name] for name in wanted}


def _kept_neurons(
    neurons: ArrayLike | Mapping[str, ArrayLike] | None, shapes: Mapping[str, Shape], path: FilePath
) -> dict[str, Array]:
    if neurons is None:
        return {}
    by_name = neurons if isinstance(neurons, Mapping) else dict.fromkeys(shapes, neurons)
    return {
        name: checks.whole_numbers(np.atleast_1d(by_name[name]), f"in {name!r}, neurons", 0, math.prod(shape)).astype(
            np.int32
        )
        for name, shape in _choose(shapes, by_name, path, "population").items()
    }


class _Rows:
    """Some rows of a table in a file."""

    def __init__(self, dataset: h5py.Dataset, rows: range) -> None:
        self._dataset, self._rows = dataset, rows

    def __getitem__(self, part: slice) -> Array:
        rows = self._rows[part]
        return np.asarray(self._dataset[rows.start : rows.stop])


def _loaded(readings: Readings) -> Readings:
    tables: Any = {key: table[:] for key, table in vars(readings).items() if isinstance(table, _Rows)}
    return replace(readings, **tables)


def _read_monitor(source: hdf5.Source, group: h5py.Group, start: int, stop: int) -> Readings:
    times, members = source.dataset(group, "t_us", 1, "i"), _members(source, group)[:]
    rows = slice(bisect.bisect_left(times, start), bisect.bisect_left(times, stop))

    def table(key: str) -> Any:
        dataset = source.dataset(group, key, 2)
        if dataset.shape != (len(times), len(members)):
            raise FormatError(f"{source.path} is damaged: {dataset.name} does not match its times and neurons")
        return _Rows(dataset, range(rows.start, rows.stop))

    if group.attrs["kind"] == "window":
        width = int(group.attrs["width_us"])
        return WindowReadings(_subject(group), width, members, times[rows], table("s_hat"), table("u_hat"))
    kind = SynapseReadings if group.attrs["kind"] == "synapses" else TraceReadings
    return kind(_subject(group), hdf5.original_name(group.attrs["variable"]), members, times[rows], table("values"))
