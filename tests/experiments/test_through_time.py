"""Gradient rules with their defaults, from building to a live stream. All data is synthetic, but for the digits."""

import tracemalloc
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import spikesim as ss
from spikesim import ms, us
from spikesim.dataset import as_dataset
from spikesim.engine import spike_buffer
from spikesim.experiments import (
    Augmentation,
    LiveClassifier,
    LiveLearner,
    Settings,
    Trainer,
    build_classifier,
    load_classifier,
    run_trial,
)
from spikesim.experiments.training.through_time import backward_pass
from spikesim.io import load_network, save_network
from spikesim.learning import BPSTDP, FOSTDGD, STBP, EProp, EventProp, RateRegulariser
from spikesim.support import threads

NAMES = np.array(["down", "up"])
LENGTH_US = 200_000


def sweep(rng, direction):
    """A tone that rises or falls through 20 channels. Only the order tells which."""
    t = rng.integers(0, length := int(LENGTH_US * rng.uniform(0.8, 1)), 150)
    place = (t / length if direction == "up" else 1 - t / length) * 16 + rng.uniform(0, 4, len(t))
    return ss.Spikes(t, place.astype(int))


def sweeps(count, seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(NAMES, count)
    return as_dataset(([sweep(rng, label) for label in labels], labels), shape=20)


def as_stream(data):
    starts = LENGTH_US * np.arange(len(data))
    chunks = [ss.Spikes(spikes.t + start, spikes.index) for (spikes, _), start in zip(data, starts, strict=True)]
    return chunks, ss.Timeline(starts, data.labels)


def trainer_for(rule, data, **options):
    return Trainer(build_classifier(rule, data, [32], recurrent=True), rule, **options)


def weights_of(network):
    return [link.chain[-1].weights for link in network.connections]


@pytest.mark.parametrize("rule", [STBP(), EventProp(tau=40 * ms), EProp()], ids=lambda rule: type(rule).__name__)
def test_order_is_learnt_and_the_saved_network_answers_alike(rule, tmp_path):
    train, test = sweeps(100, 0), sweeps(40, 1)
    trainer = trainer_for(rule, train)
    trainer.fit(train, 5)
    result = trainer.evaluate(test)
    assert result.accuracy > 0.9
    save_network(trainer.network(), tmp_path / "net.h5")
    decoder, sim = load_classifier(tmp_path / "net.h5").decoder, ss.Simulator(load_network(tmp_path / "net.h5"))
    potentials = sim.monitor("output", ss.Trace("v", decoder.every))
    for (spikes, _), answer in zip(test, result.predictions, strict=True):
        sim.reset()
        raster = sim.run(spikes, duration=(int(spikes.t[-1]) + 1) * us + decoder.wait)
        assert NAMES[decoder.decode(raster["output"], 2, potentials.values)] == answer
    live = LiveClassifier(trainer.network(), memory=LENGTH_US * us)
    ends = [ss.Spikes([LENGTH_US * (number + 1) - 1], [10]) for number in range(len(test))]  # these move the clock on
    answers = [live.feed(ss.Spikes.concatenate(pair)).prediction for pair in zip(as_stream(test)[0], ends, strict=True)]
    assert np.mean(answers == test.labels) >= result.accuracy - 0.03


@pytest.mark.parametrize("learn", [None, ("delays", "tau")])
def test_threads_and_resuming_change_no_bit(learn, tmp_path, monkeypatch):
    data, rule = sweeps(32, 0), STBP(learn=learn, regularisers=[RateRegulariser()])
    start = build_classifier(rule, data, [32], recurrent=True)
    whole = Trainer(start, rule, threads=1)
    whole.fit(data, 2, batch=16)

    def stop(done, total, history):
        if done == 48:
            raise KeyboardInterrupt

    monkeypatch.setattr(threads.Autotuner, "record", lambda self, *_: setattr(self, "threaded", True))
    options = {"batch": 16, "checkpoint": tmp_path / "state.h5", "checkpoint_every": 0 * ms, "resume": True}
    with pytest.raises(KeyboardInterrupt):
        Trainer(start, rule, threads=2).fit(data, 2, progress=stop, **options)
    resumed = Trainer(start, rule, threads=2)
    resumed.fit(data, 2, **options)
    before, ours, theirs = start, resumed.network(), whole.network()
    np.testing.assert_equal(weights_of(ours), weights_of(theirs))
    taus = [net.populations["hidden"].model.tau for net in (before, ours, theirs)]
    assert (taus[1] == taus[2]).all()
    assert (taus[0] != taus[1]).any()
    if learn:
        delays = [net.connections[0].chain[-1].delays_us for net in (before, ours, theirs)]
        assert (delays[1] == delays[2]).all()
        assert (delays[0] != delays[1]).any()


def crowded(count):
    """Most of 60 inputs fire at each millisecond, some of them twice."""
    rng = np.random.default_rng(0)
    samples = [ss.Spikes(1000 * rng.integers(0, 30 + k % 5, 2000), rng.integers(0, 60, 2000)) for k in range(count)]
    return as_dataset((samples, np.arange(count) % 2), shape=60)


def test_the_grouping_of_samples_changes_no_bit(monkeypatch):
    data, rule, found = crowded(70), STBP(step=ms, clip=1.0), []
    start = build_classifier(rule, data, [32], recurrent=True)
    monkeypatch.setattr(threads.Autotuner, "record", lambda self, *_: setattr(self, "threaded", True))
    for count, largest in (1, 2**21), (3, 2**21), (16, 2**21), (1, 1):
        monkeypatch.setattr(backward_pass, "_LARGEST_RECORD", largest)
        trainer = Trainer(start, rule, dropout={"hidden": 0.2}, threads=count)
        history = trainer.fit(data, 3, batch=70)
        found.append(
            [weights_of(trainer.network()), [p.train_loss for p in history.points], trainer.evaluate(data).summary()]
        )
    assert (found[0][0][0] != weights_of(start)[0]).any()
    for each in found[1:]:
        np.testing.assert_equal(each, found[0])


def test_a_batch_has_the_gradient_of_its_samples_one_by_one():
    data, rule = crowded(24), STBP(step=ms, tau=5 * ms)
    trainer = trainer_for(rule, data)
    loss, whole = trainer.gradients(data)
    each = [trainer.gradients(data.subset([k])) for k in range(len(data))]
    assert loss == pytest.approx(sum(own for own, _ in each))
    for key, values in whole.items():
        assert np.linalg.norm(values - sum(own[key] for _, own in each)) < 1e-5 * np.linalg.norm(values)


def test_crowded_input_has_the_gradient_that_listed_synapses_get():
    data, rule = crowded(4), STBP(step=ms)
    dense = build_classifier(rule, data, [32], recurrent=True)
    listed, link = dense.updated(), dense.connections[0]
    pre, post = np.indices((60, 32)).reshape(2, -1)
    listed.connections[0] = replace(
        listed.connections[0], chain=(ss.Sparse(pre, post, link.chain[-1].weights.ravel()),)
    )
    one, other = (Trainer(net, rule).gradients(data)[1]["weights", 0].ravel() for net in (dense, listed))
    assert np.linalg.norm(one - other) < 1e-5 * np.linalg.norm(one)


def test_a_regulariser_moves_rates_into_its_range():
    data, counts = sweeps(64, 0), []
    for regularisers in [], [RateRegulariser(low=0, high=0.02, strength=10)]:
        trainer = trainer_for(STBP(regularisers=regularisers), data)
        trainer.fit(data, 3)
        counts.append(trainer.evaluate(data).spikes["hidden"])
    assert counts[1] < counts[0] / 2


def test_real_values_for_a_sample_and_over_time():
    rng = np.random.default_rng(0)
    places = rng.uniform(0, 16, (200, 2))
    samples = [
        ss.Spikes(t, (pair[t // 100_000] + rng.uniform(0, 4, len(t))).astype(int))
        for pair, t in zip(places, rng.integers(0, LENGTH_US, (200, 150)), strict=True)
    ]
    timelines = [ss.Timeline([20_000, 100_000, 120_000], [first, None, second]) for first, second in 100 + places]
    for targets in 1000 + places, timelines:
        data = as_dataset((samples, targets), shape=20)
        trainer = trainer_for(STBP(step=1 * ms, tau=5 * ms), data[:160])
        trainer.fit(data[:160], 8)
        result = trainer.evaluate(data[160:])
        assert result.error < 0.5 * result.constant_error
    (answer,) = trainer.predict([samples[-1]])
    assert answer.values[-1] == pytest.approx(100 + places[-1, 1], abs=4)
    with pytest.raises(ss.InputError, match="real-valued target"):
        trainer.fit(data, 1, augment=Augmentation())
    with pytest.raises(ss.InputError, match="FOSTDGD cannot learn real values"):
        build_classifier(FOSTDGD(), data)


@pytest.mark.parametrize("rule", [EProp(), FOSTDGD(), BPSTDP()], ids=lambda rule: type(rule).__name__)
def test_learning_from_one_unbroken_stream(rule, monkeypatch):
    """Each class has channels of its own, as the window rules see only rates."""
    monkeypatch.setattr(spike_buffer, "_MOST_ROOM", 1000)  # or the buffers would still be growing to their full size
    rng = np.random.default_rng(0)
    labels = rng.choice(NAMES, 160)
    clips = [ss.Spikes(rng.integers(0, LENGTH_US, 150), rng.integers(0, 14, 150) + 6 * (k == "up")) for k in labels]
    data = as_dataset((clips, labels), shape=20)
    chunks, targets = as_stream(data)
    start = build_classifier(rule, data[:20], [32], recurrent=isinstance(rule, EProp))
    live, other = (LiveLearner(start, rule, data[:20], memory=LENGTH_US / 2 * us) for _ in range(2))
    for chunk in chunks[:10]:
        live.feed(chunk)
    np.testing.assert_allclose(weights_of(live.network())[0], weights_of(start)[0], rtol=1e-6)
    answers = [live.feed(chunk, targets).prediction for chunk in chunks[10:100]]
    tracemalloc.start()
    sizes = [(live.feed(chunk, targets), tracemalloc.get_traced_memory()[0])[1] for chunk in chunks[100:]]
    tracemalloc.stop()
    assert np.mean(answers[-30:] == labels[70:100]) > 0.85
    assert max(sizes[30:]) < max(sizes[:30]) + 100_000
    whole = ss.Spikes.concatenate(chunks)
    late = ss.Timeline(targets.t[10:], targets.values[10:])
    for first, last in pairwise([0, *range(37, len(whole), 997), len(whole)]):
        other.feed(ss.Spikes(whole.t[first:last], whole.index[first:last]), late)
    np.testing.assert_equal(weights_of(other.network()), weights_of(live.network()))
    with pytest.raises(ss.InputError, match="'sideways' is none of"):
        live.feed(ss.Spikes([10**9], [0]), "sideways")


def test_stbp_needs_samples_that_end():
    data = sweeps(8, 0)
    with pytest.raises(ss.InputError, match="STBP cannot learn from a stream"):
        LiveLearner(build_classifier(STBP(), data, [32], recurrent=True), STBP(), data)


def test_spoken_digits_of_new_speakers(data):
    limits = {"train_limit": 1200, "test_limit": 200, "epochs": 3}
    trial = Settings("stbp", "shd", str(data / "spoken-digits"), hidden=[64], recurrent=True, augment=True, **limits)
    assert run_trial(trial).test.accuracy > 0.55
