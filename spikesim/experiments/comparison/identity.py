"""All that a trial's result depends on, so that a stored result is only ever taken for the same trial."""

import hashlib
import inspect
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

import spikesim
from spikesim import io, learning, models
from spikesim.dataset import Dataset
from spikesim.experiments.checkpoint import described
from spikesim.experiments.settings import Settings
from spikesim.experiments.trial import load_split

# These count through the recipe or by their contents, so neither spelling nor a moved folder makes a new trial.
_INDIRECT = ("rule", "dataset", "data", "preset", "parameters", "plugins", "start_from", "threads")
_THIS_PROCESS = uuid4().hex


@dataclass(frozen=True)
class DataPrint:
    """Digests of every sample and label in use."""

    train: str
    test: str
    train_samples: int

    @classmethod
    def of(cls, settings: Settings) -> "DataPrint":
        train = load_split(settings.dataset, settings.data, "train", settings.train_limit)
        test = load_split(settings.dataset, settings.data, "test", settings.test_limit)
        return cls(_data_digest(train), _data_digest(test), len(train))


def key_of(settings: Settings, data: DataPrint, tuning: bool) -> str:
    recipe = settings.recipe()
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        identity = {
            "release": _release(),
            "settings": {f.name: getattr(settings, f.name) for f in fields(settings) if f.name not in _INDIRECT},
            "recipe": described(recipe),
            "code": sorted({digest for kind in _classes_in(recipe) for digest in _code_digests(kind)}),
            "start": files_of(settings) if settings.start_from else None,
            "data": [data.train, data.test],
            "tuning": tuning,
        }
    return hashlib.sha256(json.dumps(identity, sort_keys=True, default=str).encode()).hexdigest()[:24]


def files_of(settings: Settings) -> list[str]:
    """The release, and the files that a worker reads for itself other than the data."""
    paths = [path for path in (settings.start_from, *settings.plugins) if isinstance(path, str)]
    return [_release(), *map(_file_digest, paths)]


@cache
def _release() -> str:
    """A digest of spikesim's own source, which can change while its version number does not."""
    folders = (Path(package.__file__ or "").parent for package in (spikesim, io, learning, models))
    digests = sorted({_file_digest(path) for folder in folders for path in folder.rglob("*.py")})
    return hashlib.sha256(repr(digests).encode()).hexdigest()[:16]


def _data_digest(data: Dataset) -> str:
    digest = hashlib.sha256(repr((data.shape, data.classes)).encode() + data.labels.astype(np.int64).tobytes())
    for index in range(len(data)):
        sample = data.sample(index, 0)
        columns = [getattr(sample, name) for name in ("t", "x", "y", "p", "index") if hasattr(sample, name)]
        for column in columns or [sample]:
            digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()[:16]


def _file_digest(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _classes_in(part: Any) -> Iterator[type]:
    """Those of a rule and its parts, with their bases, that are not spikesim's own."""
    if isinstance(part, tuple | list):
        for item in part:
            yield from _classes_in(item)
    elif is_dataclass(part):
        ours = {"spikesim", *sys.stdlib_module_names}
        yield from (kind for kind in type(part).__mro__ if kind.__module__.partition(".")[0] not in ours)
        yield from _classes_in([getattr(part, field.name) for field in fields(part)])


def _code_digests(kind: type) -> Iterator[str]:
    """Of the file that defines a class, and of the neighbours that it imports. Without a file, nothing is reused."""
    module = sys.modules.get(kind.__module__)
    file = Path(getattr(module, "__file__", None) or "")
    if not file.is_file():
        yield _THIS_PROCESS + str(id(kind))
        return
    used = {getattr(inspect.getmodule(member), "__file__", None) for member in list(vars(module).values())}
    yield from map(_file_digest, {file, *(Path(path) for path in used if path and Path(path).parent == file.parent)})
