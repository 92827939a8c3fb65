"""Times training, evaluation and prediction on more and more threads, and measures the share that stays serial.

    python benchmarks/scaling.py DIR [THREADS ...] [WORKLOAD ...]

DIR holds mnist/ and spoken-digits/. Only their test splits are read, and no accuracy is taken. Each rate is the
median of three passes, after two in which the threads are set up. It needs Linux.

For the serial share, the work is divided among 16 threads that take turns, and a timer samples whichever is running.
Time is serial if that thread holds the interpreter's lock, or else by how far the work in hand falls short of 16
pieces; it is given as a share of the time that one thread takes. Uneven pieces, waits for the lock, and memory
bandwidth are left out: only the measured gains show those.
"""

import ctypes
import os
import signal
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numba
import numpy as np

from spikesim import ms
from spikesim.coding import Rate
from spikesim.dataset import as_dataset
from spikesim.experiments import Predictor, Trainer, build_classifier
from spikesim.io import load_dataset
from spikesim.learning import FOSTDGD, STBP
from spikesim.support.threads import _GROUP_SECONDS, Autotuner, Workers

SAMPLES, BATCH, CORES = 1024, 64, 16
SAMPLED_SECONDS = 10
FOLDERS = {"mnist": "mnist", "shd": "spoken-digits"}
DIGITS = "shd", STBP(), {"hidden": [256], "recurrent": True}
# The data, the rule, its network, and what is done with it.
WORKLOADS = {
    "mnist-train": ("mnist", FOSTDGD(), {"hidden": [1000], "encoder": Rate(100 * ms)}, "fit"),
    "mnist-stbp": ("mnist", STBP(step=ms), {"hidden": [1000], "encoder": Rate(100 * ms)}, "fit"),
    "mnist-conv": ("mnist", STBP(), {"conv": "32c5s2,64c5s2,256", "encoder": Rate(8 * ms, peak_hz=1000)}, "fit"),
    "digits-train": (*DIGITS, "fit"),
    "mnist-infer": ("mnist", FOSTDGD(), {"hidden": [1000], "encoder": Rate(100 * ms)}, "evaluate"),
    "digits-evaluate": (*DIGITS, "evaluate"),
    "digits-predict": (*DIGITS, "predict"),  # from a file for each recording
}

# All ticks of the timer, those that were serial, and what a tick without the lock counts for at present.
TICKS = np.array([0.0, 0.0, 1.0])
holds_lock = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))
ticks_at = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_double), ctypes.c_size_t, ctypes.c_size_t, ctypes.c_size_t)(
    ("memmove", ctypes.CDLL(None))  # it returns its first argument, and so makes a pointer of an address
)
TICKS_ADDRESS = TICKS.ctypes.data


@numba.cfunc("void(int32)")
def on_tick(_):
    ticks = ticks_at(TICKS_ADDRESS, TICKS_ADDRESS, 0)
    ticks[0] += 1
    ticks[1] += 1 if holds_lock() else ticks[2]


def seconds_of(call, clock=time.perf_counter):
    began = clock()
    call()
    return clock() - began


@contextmanager
def threads_in_turn():
    """Threads that competed for a core would be switched at the timer's own ticks, which would bias it."""
    plain_map, turn = Workers.map, threading.Lock()

    def counted_map(self, work, items, *rest):
        def in_turn(*arguments):
            with turn:
                return work(*arguments)

        TICKS[2] = (CORES / min(max(len(items), 1), CORES) - 1) / (CORES - 1)
        try:
            return plain_map(self, in_turn, items, *rest)
        finally:
            TICKS[2] = 1

    always = property(lambda _: True, lambda *_: None)
    with (
        patch.object(Workers, "map", counted_map),
        patch.object(Autotuner, "threaded", always, create=True),
        patch("spikesim.support.threads._GROUP_SECONDS", CORES * _GROUP_SECONDS),  # the waits for a turn are in it
    ):
        yield


def serial_seconds(call):
    """Of processor time, in one pass."""
    with threads_in_turn():
        for _ in range(4):
            call()
        ctypes.CDLL(None).signal(signal.SIGPROF, ctypes.c_void_p(on_tick.address))
        TICKS[:2], passes = 0, []
        signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
        while sum(passes) < SAMPLED_SECONDS:
            passes.append(seconds_of(call, time.process_time))
        signal.setitimer(signal.ITIMER_PROF, 0)
    return np.mean(passes) * TICKS[1] / TICKS[0]


def pass_of(network, rule, data, task, threads, scratch):
    trainer = Trainer(network, rule, threads=threads)
    if task == "fit":
        return lambda: trainer.fit(data, 1, batch=BATCH)
    trainer.begin(data)
    if task == "evaluate":
        return lambda: trainer.evaluate(data)
    predictor, files = Predictor(trainer.classifier()), [Path(scratch, f"{k}.npy") for k in range(len(data))]
    for file, (events, _) in zip(files, data, strict=True):
        np.save(file, events.to_array())
    return lambda: list(predictor.label_each(files))


def main(folder, *arguments):
    counts = [int(each) for each in arguments if each.isdigit()]
    counts = counts or [2**power for power in range(1, os.process_cpu_count().bit_length())]
    sets = {name: load_dataset(name, Path(folder, own), "test") for name, own in FOLDERS.items()}
    print("| Workload | Samples a second | Serial share |", " | ".join(f"{count} threads" for count in counts), "|")
    for name in [each for each in arguments if not each.isdigit()] or WORKLOADS:
        which, rule, layers, task = WORKLOADS[name]
        shape = (2, *sets[which].shape[1:]) if task == "predict" else sets[which].shape  # a file has two polarities
        data = as_dataset(list(sets[which][:SAMPLES]), shape)
        network, times = build_classifier(rule, data, **layers), {}
        with tempfile.TemporaryDirectory() as scratch:
            for threads in dict.fromkeys([1, *counts]):
                call = pass_of(network, rule, data, task, threads, scratch)
                times[threads] = np.median([seconds_of(call) for _ in range(5)][2:])
                if threads == 1:
                    alone = seconds_of(call, time.process_time)
            share = serial_seconds(pass_of(network, rule, data, task, CORES, scratch)) / alone
        gains = " | ".join(f"{times[1] / times[count]:.2f}x" for count in counts)
        print(f"| {name} | {SAMPLES / times[1]:,.0f} | {share:.1%} | {gains} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
