"""Downloads through tonic, and the one data set that it computes. It is an optional extra, imported only here."""

import shutil
import struct
import sys
import tarfile
import zipfile
from collections.abc import Container
from contextlib import redirect_stdout
from inspect import signature
from pathlib import Path
from typing import Any

from spikesim.dataset import Dataset, as_dataset
from spikesim.errors import InputError
from spikesim.io.datasets.folders import Folder, plain

OTHER_SETS = ("DAVISDATA", "DSEC", "EBSSA", "MVSEC", "NERDD", "ThreeET_Eyetracking", "TUMVIE", "VPR")

# What tonic lets out when a file is missing or broken; DVSLip calls exit().
_FAILURES = (
    *(OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, struct.error),
    *(RuntimeError, ValueError, KeyError, AssertionError, SystemExit),
)


def load_smnist(folder: Folder, split: str) -> Dataset:
    """MNIST's pixels one after another, as the spikes of 99 neurons that each watch one grey level."""
    save_to = home_of("SMNIST", folder).parent
    data = _build("SMNIST", save_to, split, f"unpack MNIST's four idx files in {save_to / 'smnist'}")
    data.targets = data.label_data  # spares a pass over every sample
    return as_dataset(data)


def home_of(name: str, folder: Folder) -> Path:
    """tonic keeps a data set in <save_to>/<name>; either folder may be given."""
    return (folder.path.parent if plain(folder.path.name) == plain(name) else folder.path) / name


def download(name: str, folder: Folder, split: str, advice: str | None = None) -> Folder:
    """Have tonic fetch and unpack what its folder lacks, and return that folder. `advice` is for a failure."""
    home = home_of(name, folder)
    _build(name, home.parent, split, advice)
    return Folder(home, folder.is_cache)


def find_split(name: str, folder: Folder, split: str, subfolder: str, wrappers: Container[str]) -> Path | None:
    """The `subfolder` of one split, perhaps inside `wrappers`. If it is missing, tonic fetches it where that is safe.

    A download is moved into place only when whole.
    """
    if (found := folder.subfolder(subfolder, wrappers.__contains__)) or not folder.may_download:
        return found
    tonic_class(name, folder.path)
    unpacked = folder.staging / name / subfolder
    if unpacked.exists():  # left by an interrupted run, and perhaps enough for tonic to take as whole
        shutil.rmtree(unpacked)
    _build(name, folder.staging, split)
    return unpacked.rename(folder.path / subfolder)


def tonic_class(name: str, place: Path) -> Any:
    try:
        import tonic
    except ImportError as error:
        advice = 'install the tonic extra, as in pip install ".[tonic]"'
        raise InputError(f"getting {name} into {place} needs tonic: {advice}") from error
    return getattr(tonic.datasets, name)


def _build(name: str, save_to: Path, split: str, advice: str | None = None) -> Any:
    from http.client import HTTPException  # slow to import

    kind = tonic_class(name, save_to)
    offered = {"train": split == "train", "split": split}
    options = {option: value for option, value in offered.items() if option in signature(kind).parameters}
    data = kind.__new__(kind)  # made in two steps, so that after a failure it can say which file it wanted
    try:
        with redirect_stdout(sys.stderr):
            data.__init__(str(save_to), **options)
    except (*_FAILURES, HTTPException) as error:
        advice = advice or f"save {data.url} as {Path(data.location_on_system, data.filename)}"
        cause = " ".join(str(error).split()) if error.args != (None,) else ""
        raise InputError(f"tonic could not get {name}{cause and f' ({cause})'}: {advice}") from error
    return data
