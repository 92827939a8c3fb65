"""Each command beside the same job through Python, on a small and a large input. All input is synthetic.

    python benchmarks/commands.py [WORD ...]

Words choose the rows that contain them. A command is timed from the start of its process to the end, with Python's
bytecode cached, as after an installation. The job in Python is timed in this process, so the gap between the two is
start-up. Both use one thread and a warm kernel cache. A time is the median of three runs on the small input, and one
run on the large. With BENCHMARK_CPU_TIME=1 they are CPU times, for a busy machine.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import spikesim as ss
from spikesim import io, ms, plots, second
from spikesim.cli import built_in
from spikesim.experiments import Experiment, Predictor, Settings, compare, load_classifier, quantise, run_trial
from spikesim.synthetic import moving_shape

# The seconds of one long recording, the labelled clips of 0.3 s for each of three classes, and the runs to time.
SIZES = [(1, 5, 3), (60, 50, 1)]
TRAINING = {"data": "clips", "hidden": [100], "epochs": 1}
FLAGS = "--data clips --hidden 100 --epochs 1 --threads 1 --force"


def make_input(seconds, clips):
    np.save("long.npy", moving_shape(seconds * second).to_array())
    for pose in ("rock", "paper", "scissors"):
        Path("clips", pose).mkdir(parents=True)
        for seed in range(clips):
            events = moving_shape(300 * ms, seed=seed, pose=pose)
            np.savez(f"clips/{pose}/{seed}.npz", events=events.to_array(), width=128, height=128)
    run()
    train()


def run():
    events = io.open_events("long.npy")
    with io.RasterWriter("run.h5", overwrite=True) as writer:
        ss.Simulator(built_in.build(events.shape), threads=1).run(events, record=writer)


def count_spikes():
    raster = io.read_raster("run.h5")
    return [raster.count(name) for name in raster]


def train(pictures=False):
    run_trial(Settings("fo-stdgd", threads=1, **TRAINING), "model", overwrite=True, pictures=pictures)


def evaluate(*bits):
    net, test = io.load_network("model/network.h5"), io.load_dataset("clips", split="test")
    for each in [net, *(quantise(net, width) for width in bits)]:
        load_classifier(each, threads=1).evaluate(test)


def label_clips():
    predictor = Predictor("model")
    return [predictor.label(path) for path in Path("clips").glob("*/*")]


def compare_rules():
    compare(Experiment(rules=["fo-stdgd", "bp-stdp"], seeds=2, **TRAINING), "compared", threads=1, overwrite=True)


JOBS = {
    "--version": None,
    "info long.npy": lambda: sum(map(len, io.open_events("long.npy"))),
    "info run.h5": count_spikes,
    "info model": lambda: io.load_network("model/network.h5"),
    "info clips": lambda: io.load_dataset("clips"),
    "run long.npy -o run.h5 --threads 1 --force": run,
    "plot long.npy -o a.png --force": lambda: plots.plot_input(io.open_events("long.npy")).savefig("a.png"),
    "plot run.h5 -o a.png --force": lambda: plots.plot_run(io.read_raster("run.h5")).savefig("a.png"),
    "plot run.h5 -o a.gif --force": lambda: plots.save_animation("a.gif", io.read_raster("run.h5"), overwrite=True),
    f"train --rule fo-stdgd -o model --no-pictures {FLAGS}": train,
    f"train --rule fo-stdgd -o model {FLAGS}": lambda: train(pictures=True),
    "evaluate model --data clips --threads 1": evaluate,
    "evaluate model --bits 8,4,2 --data clips --threads 1": lambda: evaluate(8, 4, 2),
    "predict model clips -o a.csv --force": label_clips,
    "predict model long.npy --every 250ms -o a.csv --force": lambda: [*Predictor("model").follow("long.npy", 250 * ms)],
    f"compare --rules fo-stdgd,bp-stdp --seeds 2 -o compared {FLAGS}": compare_rules,
}


def seconds(job, repeats):
    clock = (lambda: sum(os.times()[:4])) if os.environ.get("BENCHMARK_CPU_TIME") else time.perf_counter
    times = []
    for _ in range(repeats):
        began = clock()
        job()
        times.append(clock() - began)
    return statistics.median(times)


def measure(command, job, repeats):
    """The seconds of the command, and of the job in Python."""
    arguments = [Path(sys.executable).with_name("spikesim"), *command.split()]
    whole = seconds(lambda: subprocess.run(arguments, check=True, capture_output=True), repeats)
    return f"{whole:.2f}" + (f" / {seconds(job, repeats):.2f}" if job else "")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*")
    words = parser.parse_args().words
    jobs = {command: job for command, job in JOBS.items() if all(word in command for word in words)}
    columns = []
    with tempfile.TemporaryDirectory() as bytecode:
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=bytecode)
        for length, clips, repeats in SIZES:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                make_input(length, clips)
                columns.append([measure(command, job, repeats) for command, job in jobs.items()])
    headings = [f"{length} s of recording, {3 * clips} clips" for length, clips, _ in SIZES]
    print(f"| Seconds, as a command / in Python | {' | '.join(headings)} |\n|---|--:|--:|")
    for command, *cells in zip(jobs, *columns, strict=True):
        shown = command.removesuffix(FLAGS).replace(" --force", "").replace(" --threads 1", "").strip()
        print(f"| `{shown}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
