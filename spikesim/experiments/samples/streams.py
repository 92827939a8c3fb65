"""A random stream for each of many samples. numpy would take longer to seed one than a small sample takes to encode."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence
from numpy.random.bit_generator import ISpawnableSeedSequence

from spikesim.support.checks import Array

# The hashes of SeedSequence, which numpy keeps the same for ever: the first value of each, and its factor at each use.
_POOL_HASH, _STATE_HASH = (0x43B0D7E5, 0x931E8875), (0x8B51F9DD, 0x58F38DED)
_MIX_LEFT, _MIX_RIGHT = 0xCA01F9DD, 0x4973F715
_POOL, _WORD = 4, 2**32


class _Seeded(ISpawnableSeedSequence):
    """Stands for `SeedSequence(seed, spawn_key=key)`, and knows the state that PCG64 asks that for."""

    def __init__(self, state: Array, seed: int, key: tuple[int, ...]) -> None:
        self._state, self._seed, self._key = state, seed, key
        self._sequence: SeedSequence | None = None

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return self._state if (n_words, dtype) == (4, np.uint64) else self._plain().generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        return self._plain().spawn(n_children)

    def _plain(self) -> Any:
        self._sequence = self._sequence or SeedSequence(self._seed, spawn_key=self._key)
        return self._sequence


def random_streams(seed: int, key: tuple[int, ...], numbers: Sequence[int]) -> list[Generator]:
    """Those of `SeedSequence(seed, spawn_key=(*key, number))`. The last word is mixed in for all of them at once."""
    if seed >= _WORD**_POOL or not all(0 <= each < _WORD for each in (*key, *numbers)):
        return [Generator(PCG64(SeedSequence(seed, spawn_key=(*key, number)))) for number in numbers]
    hashed = _hash(np.array(numbers, np.uint32)[:, None], _POOL_HASH, _POOL * (_POOL + len(key)), _POOL)
    pool = np.uint32(_MIX_LEFT) * SeedSequence(seed, spawn_key=key).pool - np.uint32(_MIX_RIGHT) * hashed
    words = _hash(np.tile(pool ^ pool >> 16, 2), _STATE_HASH, 0, 2 * _POOL).astype(np.uint64)
    states = np.ascontiguousarray(words[:, ::2] | words[:, 1::2] << 32)
    seeds: Any = (_Seeded(state, seed, (*key, number)) for state, number in zip(states, numbers, strict=True))
    return [Generator(PCG64(each)) for each in seeds]


def _hash(values: Array, constants: tuple[int, int], used: int, count: int) -> Array:
    """Column k is hashed as the hash's use number `used` + k."""
    first, factor = constants
    keys = np.array([first * pow(factor, use, _WORD) % _WORD for use in range(used, used + count + 1)], np.uint32)
    mixed = (values ^ keys[:-1]) * keys[1:]
    return np.asarray(mixed ^ mixed >> 16)
