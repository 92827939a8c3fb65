"""Spikes going into a simulation, and rasters coming out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spikesim import checks
from spikesim.checks import Shape


class Spikes:
    """Spike times `t` (int64 microseconds) and flat neuron numbers `index`, sorted by time, then index."""

    def __init__(self, t: ArrayLike, index: ArrayLike) -> None:
        t = checks.times(t, "t")
        index = np.ascontiguousarray(checks.whole_numbers(index, "index", 0, 2**31), np.int32)
        checks.same_length("Spikes", t=t, index=index)
        if ((t[1:] < t[:-1]) | ((t[1:] == t[:-1]) & (index[1:] < index[:-1]))).any():
            order = np.lexsort((index, t))
            t, index = t[order], index[order]
        self.t: NDArray[np.int64] = t
        self.index: NDArray[np.int32] = index

    @classmethod
    def presorted(cls, t: NDArray[np.int64], index: NDArray[np.int32]) -> "Spikes":
        """Wrap arrays that are known to be valid and in order, without a look at them."""
        spikes = cls.__new__(cls)
        spikes.t, spikes.index = t, index
        return spikes

    def __len__(self) -> int:
        return len(self.t)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Spikes):
            return NotImplemented
        return np.array_equal(self.t, other.t) and np.array_equal(self.index, other.index)

    def __repr__(self) -> str:
        span = f", t={self.t[0]}..{self.t[-1]} us" if len(self) else ""
        return f"<Spikes: {len(self):,}{span}>"


@dataclass(frozen=True, eq=False)
class Raster(Mapping[str, Spikes]):
    """Each population's spikes in [start, stop), in microseconds on the input's clock."""

    spikes: Mapping[str, Spikes]
    shapes: Mapping[str, Shape]
    start: int
    stop: int

    def __getitem__(self, name: str) -> Spikes:
        if name not in self.spikes:
            raise KeyError(f"no population {name!r} in this raster; it holds {list(self.spikes)}")
        return self.spikes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.spikes)

    def __len__(self) -> int:
        return len(self.spikes)


class Recorder(Protocol):
    """Takes a run's spikes as they are made."""

    def write(self, piece: Raster) -> None:
        """Take the next stretch of the run. Pieces follow one another in time, and may be empty."""
