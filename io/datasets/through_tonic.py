"""Data sets that tonic downloads or reads. It is an optional extra, imported only here."""

import shutil
import sys
import tarfile
import zipfile
from contextlib import redirect_stdout
from http.client import HTTPException
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np

from spikesim.dataset import Dataset, as_dataset
from spikesim.errors import InputError
from spikesim.io.datasets.folders import Folder

CLASSIFICATION_SETS = (
    "ASLDVS",
    "CIFAR10DVS",
    "DVSLip",
    "NCALTECH101",
    "NTIDIGITS18",
    "POKERDVS",
    "SHD",
    "SMNIST",
    "SSC",
)
OTHER_SETS = ("DAVISDATA", "DSEC", "EBSSA", "MVSEC", "NERDD", "ThreeET_Eyetracking", "TUMVIE", "VPR")

_TEST_EVERY = 10
# What tonic lets out when a file is missing or broken; DVSLip calls exit().
_FAILURES = (OSError, RuntimeError, EOFError, HTTPException, tarfile.TarError, zipfile.BadZipFile, SystemExit)


def load_through_tonic(name: str, folder: Folder, split: str) -> Dataset:
    # tonic keeps a data set in <save_to>/<name>; either folder may be given.
    data = _build(name, folder.path.parent if folder.path.name == name else folder.path, split)
    dataset = as_dataset(data)
    if len(data.targets) == len(data):  # listed by walking folders, in the file system's order
        paths = [item if isinstance(item, str) else "" for item in data.data]
        dataset = dataset.subset(np.lexsort((np.array(paths), dataset.labels)))
    if {"train", "split"} & set(signature(type(data)).parameters):
        return dataset
    place_in_class = np.arange(len(dataset)) - np.searchsorted(dataset.labels, dataset.labels)
    return dataset.subset((place_in_class % _TEST_EVERY == _TEST_EVERY - 1) == (split == "test"))


def download_split(name: str, folder: Folder, split: str, subfolder: str) -> Path:
    """Have tonic fetch and unpack one split. It is moved into place only when whole."""
    _tonic_class(name, folder.path)
    unpacked = folder.staging / name / subfolder
    if unpacked.exists():  # left by an interrupted run, and perhaps enough for tonic to take as whole
        shutil.rmtree(unpacked)
    _build(name, folder.staging, split)
    return unpacked.rename(folder.path / subfolder)


def _tonic_class(name: str, place: Path) -> Any:
    try:
        import tonic
    except ImportError as error:
        raise InputError(f"getting {name} into {place} needs tonic: pip install 'spikesim[tonic]'") from error
    return getattr(tonic.datasets, name)


def _build(name: str, save_to: Path, split: str) -> Any:
    kind = _tonic_class(name, save_to)
    offered = {"train": split == "train", "split": split, "single_digits": True}
    options = {option: value for option, value in offered.items() if option in signature(kind).parameters}
    data = kind.__new__(kind)  # made in two steps, so that after a failure it can say which file it wanted
    try:
        with redirect_stdout(sys.stderr):
            data.__init__(str(save_to), **options)
    except _FAILURES as error:
        source = getattr(data, "url", "its archive")
        target = Path(getattr(data, "location_on_system", save_to / name), getattr(data, "filename", ""))
        raise InputError(f"tonic could not get {name} ({error}): save {source} as {target}") from error
    return data
