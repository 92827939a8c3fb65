"""Replays a recording at the speed it was made, and classifies it as it comes.

spikesim train --rule fo-stdgd --dataset dvs-gesture --data DIR -o gestures
python live_replay.py gestures/network.h5 RECORDING
"""

import argparse

import numpy as np

from spikesim import ms
from spikesim.experiments import LiveClassifier, replay
from spikesim.io import load_network, open_events

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("network")
parser.add_argument("recording")
parser.add_argument("--speed", type=float, default=1.0, help="times real time")
arguments = parser.parse_args()

classifier = LiveClassifier(load_network(arguments.network), memory=1000 * ms)
chunks = replay(open_events(arguments.recording), every=10 * ms, speed=arguments.speed)

latencies, shown = [], None
for update in classifier.stream(chunks):
    latencies.append(update.latency / ms)
    if update.prediction != shown:
        shown = update.prediction
        print(f"{update.raster.stop / 1e6:8.2f} s  " + (f"class {shown}" if shown >= 0 else "no answer"))

median, high = np.percentile(latencies, [50, 99])
print(f"{len(latencies)} chunks of 10 ms; latency {median:.2f} ms at the median, {high:.2f} ms at the 99th percentile")
