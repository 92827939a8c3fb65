"""Trains a small ReLU network on MNIST in plain numpy, converts it to spikes, and compares the two.

python convert_ann.py data/mnist
spikesim evaluate converted.h5 --dataset mnist --data data/mnist
"""

import argparse

import numpy as np

import spikesim as ss
from spikesim import ms
from spikesim.coding import Rate
from spikesim.conversion import BatchNorm, Bias, ReLU, convert_ann, run_ann
from spikesim.experiments import Classifier
from spikesim.io import load_dataset, save_network
from spikesim.io.output import check_output

HIDDEN, BATCH = 256, 100
TOLERANCE = 0.001  # of accuracy, on the validation samples


def train(data, epochs, rng):
    """Dense, batch normalisation, ReLU, dense; by gradient descent with momentum on the cross-entropy."""
    images = np.stack([image.ravel() for image, _ in data]).astype(np.float32) / 255
    first, second = (rng.normal(0, (2 / n) ** 0.5, (n, m)).astype(np.float32) for n, m in [(784, HIDDEN), (HIDDEN, 10)])
    gain, shift, bias = np.ones(HIDDEN, np.float32), np.zeros(HIDDEN, np.float32), np.zeros(10, np.float32)
    parameters = [first, gain, shift, second, bias]
    velocities = [np.zeros_like(values) for values in parameters]
    batches = [rows for _ in range(epochs) for rows in np.array_split(rng.permutation(len(data)), len(data) // BATCH)]
    for step, rows in enumerate(batches):
        summed = images[rows] @ first
        spread = np.sqrt(summed.var(axis=0) + 1e-5)
        normal = (summed - summed.mean(axis=0)) / spread
        hidden = np.maximum(gain * normal + shift, 0)
        logits = hidden @ second + bias
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        error = (odds / odds.sum(axis=1, keepdims=True) - np.eye(10, dtype=np.float32)[data.labels[rows]]) / len(rows)
        back = error @ second.T * (hidden > 0)
        inner = gain / spread * (back - back.mean(axis=0) - normal * (back * normal).mean(axis=0))
        gradients = [images[rows].T @ inner, (back * normal).sum(0), back.sum(0), hidden.T @ error, error.sum(0)]
        for values, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
            velocity *= 0.9
            velocity += gradient
            values -= 0.1 * (1 - step / len(batches)) * velocity
    summed = images @ first
    normalise = BatchNorm(summed.mean(axis=0), summed.var(axis=0), gain, shift)
    return [ss.Dense(first), normalise, ReLU(), ss.Dense(second), Bias(bias)]


def ann_accuracy(layers, data):
    return np.mean(run_ann(layers, data).argmax(axis=1) == data.labels)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="the folder of MNIST's idx files")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--samples", type=int, help="use only this many of each split, for a quick look")
    parser.add_argument("--force", action="store_true", help="replace converted.h5")
    arguments = parser.parse_args()
    check_output("converted.h5", arguments.force)
    known, test = (load_dataset("mnist", arguments.data, split)[: arguments.samples] for split in ("train", "test"))
    training, validation = known[: -len(known) // 12], known[-len(known) // 12 :]

    layers = train(training, arguments.epochs, np.random.default_rng(0))
    goal = ann_accuracy(layers, validation)
    print(f"validation: ANN {goal:.2%}")
    for duration in 10, 20, 50, 100, 200:  # the shortest that keeps up with the ANN
        net = convert_ann(layers, training, Rate(duration * ms))
        accuracy = Classifier(net).evaluate(validation).accuracy
        print(f"validation: spiking, {duration} ms an image, {accuracy:.2%}")
        if accuracy >= goal - TOLERANCE:
            break

    save_network(net, "converted.h5", arguments.force)
    result = Classifier(net).evaluate(test)
    print(f"test, {len(test):,} images: ANN {ann_accuracy(layers, test):.2%}, spiking {result.accuracy:.2%}")
    print(f"{sum(result.spikes.values()):,.0f} spikes an image; saved as converted.h5")


if __name__ == "__main__":
    main()
