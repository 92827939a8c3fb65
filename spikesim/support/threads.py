"""Shares work among threads, wherever timing shows that to be faster. No result may depend on the choice."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from time import perf_counter
from typing import Any

from spikesim.support.limits import thread_count

_MAX_THREADS = 4096  # they are started only as needed
_TRIAL_CALLS = 3
_FIRST_INTERVAL = 25  # calls before the slower way is timed again; each later interval is twice as long
_WORKER_SET_UP = 0.25  # seconds; a thread's own simulator takes a while to build
_SHARES_WARM_UP = 0.02
_GROUP_SECONDS, _LEAST_SECONDS = 0.05, 1e-6  # a longer group saves nothing, and keeps threads and Ctrl-C waiting
_LEAST_SHARE = 2**16  # weights


@cache
def thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MAX_THREADS, "spikesim")


if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=thread_pool.cache_clear)


class Autotuner:
    """Says whether to use threads for the next call. They are first tried after `warm_up` seconds without them."""

    def __init__(self, warm_up: float) -> None:
        self.threaded, self._warm_up = False, warm_up
        self._cost = {False: 0.0, True: 0.0}  # seconds for a unit of work, by whether threads were used
        self._on_trial, self._calls_left, self._interval = False, 0, _FIRST_INTERVAL

    def record(self, threaded: bool, seconds: float, work: float) -> None:
        self._cost[threaded] = (seconds / work + (self._cost[threaded] or seconds / work)) / 2
        self._warm_up -= seconds
        self._calls_left -= 1
        if self._warm_up > 0 or self._calls_left > 0:
            return
        if self._on_trial:
            self.threaded, self._calls_left = self._cost[True] < self._cost[False], self._interval
            self._interval *= 2
        else:
            self.threaded, self._calls_left = not self.threaded, _TRIAL_CALLS
            self._cost[self.threaded] = 0.0
        self._on_trial = not self._on_trial


class Workers[Worker]:
    """One worker, such as a simulator, for each thread. `another` makes one more."""

    def __init__(
        self, first: Worker, another: Callable[[], Worker], threads: int | None, warm_up: float = _WORKER_SET_UP
    ) -> None:
        self.all, self._another, self._threads = [first], another, thread_count(threads)
        self._tuner, self._item_seconds = Autotuner(warm_up), _LEAST_SECONDS

    def take(self, count: int) -> list[Worker]:
        """`count` workers, made as needed."""
        self.all.extend(self._another() for _ in range(count - len(self.all)))
        return self.all[:count]

    def map[Item, Result](
        self, work: Callable[[Worker, Item], Result], items: Sequence[Item], size: int = 0
    ) -> list[Result]:
        """`work(worker, item)` for each item, in order. `size` measures the work, by default as the items' number."""
        workers = self.take(max(min(self._threads, len(items)), 1) if self._tuner.threaded else 1)
        results: list[Any] = [None] * len(items)
        waiting, began = list(enumerate(items))[::-1], perf_counter()

        def drain(worker: Worker) -> None:
            while True:
                try:
                    place, item = waiting.pop()
                except IndexError:
                    return
                results[place] = work(worker, item)

        others = [thread_pool().submit(drain, worker) for worker in workers[1:]]
        try:
            drain(workers[0])
        finally:
            waiting.clear()
            wait(others)
        for other in others:
            other.result()
        if (size or len(items)) > 1:
            self._tuner.record(len(workers) > 1, perf_counter() - began, size or len(items))
        return results

    def map_groups[Item, Result](
        self, work: Callable[[Worker, Sequence[Item]], list[Result]], items: Sequence[Item], most: int = 16
    ) -> list[Result]:
        """As `map`, but `work` takes up to `most` items at a time. No result may depend on how they are grouped."""
        threads = self._threads if self._tuner.threaded else 1
        most = max(min(most, int(_GROUP_SECONDS / self._item_seconds)), 1)
        count = min(-(-len(items) // (most * threads)) * threads, len(items))
        groups = [items[len(items) * k // count : len(items) * (k + 1) // count] for k in range(count)]
        began, results = perf_counter(), self.map(work, groups, len(items))
        self._item_seconds = (perf_counter() - began) * min(threads, count) / max(len(items), 1) + _LEAST_SECONDS
        return [result for group in results for result in group]


class Shares:
    """Divides a loop over independent rows among threads."""

    def __init__(self, threads: int | None) -> None:
        self._threads, self._workers = thread_count(threads), Workers(None, lambda: None, threads, _SHARES_WARM_UP)

    def run(self, loop: Callable[[int, int], object], rows: int, width: int) -> None:
        """`loop(first, last)` does those rows. Each share but the last has an even number of them."""
        count = min(self._threads, rows * width // _LEAST_SHARE)
        if count < 2:
            loop(0, rows)
        else:
            bounds = [*(rows * share // count & ~1 for share in range(count)), rows]
            self._workers.map(lambda _, share: loop(*share), list(pairwise(bounds)))
