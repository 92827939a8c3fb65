"""Speech as a cochlea's spikes, in HDF5: SHD and SSC (Cramer et al.), and N-TIDIGITS18 (Anumula et al.)."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from spikesim.data.events import Events
from spikesim.data.sorting import stable_order
from spikesim.dataset import Dataset
from spikesim.errors import FormatError
from spikesim.io.datasets.folders import Folder, plain
from spikesim.io.datasets.samples import events_of
from spikesim.io.datasets.through_tonic import download
from spikesim.io.recordings.hdf5 import opened
from spikesim.support.checks import Array

_HEIDELBERG_SENSOR, _TIDIGITS_SENSOR = (1, 1, 700), (1, 1, 64)
_DIGITS = "o123456789z"  # "oh" and "zero" are two classes


def load_heidelberg(name: str, folder: Folder, split: str) -> Dataset:
    """Its groups are the speakers. Samples are kept in memory as the file has them, at 4 bytes a spike."""
    path = _find(name, f"{name.lower()}_{split}.h5", folder, split)
    with _reading(path) as file:
        missing = [part for part in ("labels", "spikes/times", "spikes/units") if part not in file]
        if missing:
            raise FormatError(f"it has no {missing[0]}")
        labels, seconds, channels = (file[part][:] for part in ("labels", "spikes/times", "spikes/units"))
        classes, speakers = (file[part][:] if part in file else None for part in ("extra/keys", "extra/speaker"))
    if not len(labels) == len(seconds) == len(channels):
        raise FormatError(
            f"{path} has {len(labels)} labels, {len(seconds)} lists of times and {len(channels)} of units"
        )
    load = _Heidelberg(path, seconds, channels)
    return Dataset(load, labels, _HEIDELBERG_SENSOR, None if classes is None else len(classes), speakers)


class _Heidelberg:
    """Training reads each sample in every epoch. So the first reading checks it, and sorts it as the engine wants."""

    def __init__(self, path: Path, seconds: Array, channels: Array) -> None:
        self._path, self._seconds, self._channels = path, seconds, channels
        self._is_ready = np.zeros(len(seconds), bool)

    def __call__(self, index: int) -> Events:
        seconds, channels = self._seconds[index], self._channels[index]
        if not self._is_ready[index]:
            events = _one_row(self._path, seconds, channels, _HEIDELBERG_SENSOR)
            if len(events) < len(seconds):  # strays were dropped
                return events
            _, ranks = np.unique(seconds.astype(float), return_inverse=True)
            if (order := stable_order(ranks, channels.astype(np.int16))) is not None:
                seconds, channels = self._seconds[index], self._channels[index] = seconds[order], channels[order]
            self._is_ready[index] = True
        t = np.rint(np.multiply(seconds, 1e6, dtype=np.float64)).astype(np.int64)
        zeros = np.zeros(len(seconds), np.int16)
        return Events.unchecked(t, channels.astype(np.int16), zeros, zeros.astype(np.int8), _HEIDELBERG_SENSOR)


def load_tidigits(folder: Folder, split: str) -> Dataset:
    """The recordings of one digit. A recording's name ends in what is said, as in man-ae-a-7."""
    path = _find("NTIDIGITS18", "n-tidigits.hdf5", folder, split)
    with _reading(path) as file:
        spoken = {name: name.rpartition("-")[2] for name in map(bytes.decode, file[f"{split}_labels"][:])}
        labels = {name: _DIGITS.index(digits) for name, digits in spoken.items() if len(digits) == 1}
    load = partial(_read_tidigits, path, split, list(labels))
    return Dataset(load, list(labels.values()), _TIDIGITS_SENSOR, len(_DIGITS))


def _read_tidigits(path: Path, split: str, names: Sequence[str], index: int) -> Events:
    with _reading(path) as file:
        seconds, channels = (file[f"{split}_{part}"][names[index]][:] for part in ("timestamps", "addresses"))
    return _one_row(path, seconds, channels, _TIDIGITS_SENSOR)


def _one_row(path: Path, seconds: Array, channels: Array, sensor: tuple[int, int, int]) -> Events:
    zeros = np.zeros(len(channels), np.int8)
    return events_of(path, {"t": seconds, "x": channels, "y": zeros, "p": zeros}, "s", sensor)


def _find(name: str, file: str, folder: Folder, split: str) -> Path:
    places = folder.places(lambda other: other == plain(name))
    files = (place / f"{file}{suffix}" for suffix in ("", ".gz", ".zip") for place in places)
    return next(filter(Path.is_file, files), None) or download(name, folder, split).path / file


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """HDF5 must seek, so a packed file is unpacked into a temporary folder. The user's folder is left alone."""
    if path.suffix not in (".gz", ".zip"):
        yield path
        return
    with TemporaryDirectory() as folder:
        try:
            with _packed_file(path) as packed, Path(folder, path.stem).open("wb") as plain_file:
                copyfileobj(packed, plain_file)
        except (BadZipFile, gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise FormatError(f"it cannot be unpacked ({error})") from error
        yield Path(folder, path.stem)


def _packed_file(path: Path) -> Any:
    if path.suffix == ".gz":
        return gzip.open(path)
    with ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.rpartition("/")[2] == path.stem]
        if not members:
            raise FormatError(f"it holds no {path.stem}")
        return archive.open(members[0])


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    try:
        with _unpacked(path) as unpacked, opened(unpacked) as file:
            yield file
    except FormatError as error:
        raise FormatError(f"{path}: {error}; copy it again, or delete it to have it downloaded") from error
