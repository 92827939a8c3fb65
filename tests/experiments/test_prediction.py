"""Labels for recordings, what a network carries for that, and telling motion from noise."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.scenes import SENSOR, blob, noise
from spikesim import Events, InputError, ms, second
from spikesim.data.targets import Timeline
from spikesim.dataset import as_dataset
from spikesim.experiments import LiveClassifier, Preprocessing, Trainer, build_classifier, prediction
from spikesim.experiments.prediction import Predictor
from spikesim.experiments.samples.activity import Activity, least_activity, mean_level
from spikesim.experiments.samples.order import balanced_order
from spikesim.experiments.samples.scene import Scene
from spikesim.io import load_dataset
from spikesim.learning import BPSTDP, FOSTDGD, STBP, STDP
from spikesim.support import threads
from spikesim.synthetic import moving_shape
from spikesim.transforms import BackgroundFilter, Compose, Crop, Downsample, DropHotPixels, MuteHotPixels

CLIPS = [(blob(side, seed=seed), side) for seed, side in enumerate(["left", "right"] * 8)]
START = 10**15  # a camera that counts from 1970
STORY = Events.concatenate(
    [noise(START, 10**6, 5), blob("left", START + 10**6, 10**6), blob("right", START + 3 * 10**6, 10**6)]
)


def trained(rule, clips=CLIPS, **options):
    trainer = Trainer(build_classifier(rule, clips, [30], **options), rule, threads=1)
    trainer.fit(clips, epochs=6)
    return trainer.network()


@pytest.fixture(scope="module")
def network():
    return trained(FOSTDGD())


def story_of(predictor):
    rows = list(predictor.follow(STORY, 500 * ms, causal=True))
    assert [row.t_us - START for row in rows] == [500_000 * k for k in range(1, 9)]
    return [row.label for row in rows], [row.confidence for row in rows]


@pytest.mark.parametrize(
    ("rule", "options"),
    [(FOSTDGD(), {}), (BPSTDP(), {}), (STDP(), {}), (STBP(), {}), (STBP(), {"recurrent": True})],
    ids=["fo-stdgd", "bp-stdp", "stdp", "stbp", "readout"],
)
def test_every_kind_of_rule_follows_a_recording_and_is_silent_in_its_pauses(rule, options):
    predictor = Predictor(trained(rule, **options))
    labels, confidence = story_of(predictor)
    assert labels == ["", "", "left", "left", "", "", "right", "right"]
    assert all(0.5 <= sure <= 1 if label else np.isnan(sure) for label, sure in zip(labels, confidence, strict=True))
    samples = [blob("left", seed=50), blob("right", seed=51)]
    assert [predictor.label(each).label for each in samples] == predictor.classifier.predict(samples).tolist()
    assert predictor.label(noise(0, 10**6, 5)).label == predictor.label(STORY[:0]).label == ""


def test_timelines_and_real_values(tmp_path):
    clips = [(events, Timeline([0], [side])) for events, side in CLIPS]
    predictor = Predictor(trained(STBP(), clips, recurrent=True))
    assert story_of(predictor)[0][2::4] == ["left", "right"]
    with pytest.raises(InputError, match="--every"):
        predictor.label(STORY)

    places = as_dataset(([events for events, _ in CLIPS], [3.5 if side == "left" else 12.5 for _, side in CLIPS]))
    predictor = Predictor(trained(STBP(), places, recurrent=True))
    predictor.write(
        tmp_path / "x.csv", (("a", row) for row in predictor.follow(STORY, second, causal=True)), timed=True
    )
    table = np.genfromtxt(tmp_path / "x.csv", delimiter=",", names=True)
    assert table["value0"][1] < 8 < table["value0"][3]


def test_a_centred_answer_changes_with_the_class_and_a_causal_one_later(network):
    events = Events.concatenate([blob("left", 0, 10**6), blob("right", 10**6, 10**6)])
    for causal, change in ((False, 10**6), (True, 1_300_000)):
        rows = list(Predictor(network).follow(events, 50 * ms, 600 * ms, causal))
        assert abs(next(row.t_us for row in rows if row.label == "right") - change) <= 100_000


def test_a_causal_answer_does_not_depend_on_later_events(network):
    early, whole = (list(Predictor(network).follow(each, 70 * ms, causal=True)) for each in (STORY[:3000], STORY))
    assert early[-2].label == "left"
    np.testing.assert_equal(early[:-1], whole[: len(early) - 1])


def test_the_live_classifier_names_no_class_in_noise(network):
    updates = LiveClassifier(network).stream(STORY[first : first + 500] for first in range(0, 5000, 500))
    assert [update.prediction for update in updates][:5] == ["", "", "left", "left", "left"]


def test_threads_label_many_recordings_as_one_would(network, monkeypatch):
    monkeypatch.setattr(threads.Autotuner, "record", lambda self, *_: setattr(self, "threaded", True))
    monkeypatch.setattr(prediction, "_LONGEST_AT_ONCE_US", 2 * 10**6)  # so STORY is labelled as a stream
    recordings, predictor = [STORY, *(clip for clip, _ in CLIPS)] * 4, Predictor(network, threads=3)
    alone = [predictor.label(each) for each in recordings]
    assert {each.label for each in alone} >= {"left", "right"}
    np.testing.assert_equal(list(predictor.label_each(iter(recordings))), alone)


def test_a_rare_class_is_learnt():
    clips = as_dataset([(blob("left", seed=k), "common") for k in range(40)] + [(blob("right"), "rare")])
    shown = []
    trainer = Trainer(build_classifier(FOSTDGD(), clips, [30]), FOSTDGD(), threads=1)
    trainer.fit(clips, 1, balance=True, augment=lambda events, rng: shown.append(events.x[0] > 8) or events)
    assert sum(shown) in (20, 21) and trainer.evaluate(clips).balanced_accuracy == 1


@settings(max_examples=4)
@given(size=st.integers(50, 3000))
def test_answers_do_not_depend_on_the_chunks(network, size):
    chunks = [STORY[first : first + size] for first in range(0, len(STORY), size)]
    whole, parts = (list(Predictor(network).follow(each, 130 * ms)) for each in (STORY, chunks))
    np.testing.assert_equal(parts, whole)


def test_a_long_recording_is_labelled_in_flat_memory(network, monkeypatch):
    def chunks(sizes):
        for number in range(13):
            if number in (4, 12):  # the engine's buffers grow to a fixed size, and no further
                traces = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(False, "*spike_buffer.py")])
                sizes.append(sum(trace.size for trace in traces.traces))
            yield blob("right", number * 10**6, 10**6)

    monkeypatch.setattr(prediction, "_MOST_EVENTS_AT_ONCE", 10_000)
    predictor = Predictor(network)
    for run in (predictor.label, lambda chunks: list(predictor.follow(chunks, second))[-2]):
        tracemalloc.start()
        try:
            assert run(chunks(sizes := [])).label == "right"
        finally:
            tracemalloc.stop()
        assert sizes[1] < sizes[0] + 100_000  # the events alone would add 500 kB


def test_a_network_carries_its_transforms():
    steps = [MuteHotPixels(900), BackgroundFilter(5 * ms), Crop(width=16, height=12, y=2), Downsample(2)]
    carrying = trained(FOSTDGD(), preprocessing=Preprocessing.fit(CLIPS, transforms=steps))
    carrying.about = json.loads(json.dumps(carrying.about))
    plain = trained(FOSTDGD(), [(Compose(steps)(events), side) for events, side in CLIPS])
    assert carrying.inputs["input"].shape == (2, 6, 8)
    ours, theirs = (pickle.loads(pickle.dumps(Predictor(each).classifier)) for each in (carrying, plain))
    assert ours.evaluate(CLIPS).spikes == theirs.evaluate(as_dataset(CLIPS).transformed(steps)).spikes

    events, live = blob("right", seed=9), LiveClassifier(carrying)
    *_, last = live.stream(events[first : first + 70] for first in range(0, len(events), 70))
    assert last.prediction == "right" and live.sim.stats.events == len(Compose(steps)(events))
    with pytest.raises(InputError, match=r"takes events of shape \(2, 16, 16\)"):
        ours.predict([noise(0, 1000, 99, sensor=(2, 20, 20))])
    with pytest.raises(InputError, match="can carry only"):
        Preprocessing(transforms=[DropHotPixels(100)])


def test_a_hot_pixel_is_muted_from_the_event_that_shows_it():
    t = np.r_[0:1000:100, 1500, 2500]
    events = Events.concatenate([Events(t, t * 0, t * 0, t % 2, SENSOR), Events([950], [1], [0], [0], SENSOR)])
    mute = MuteHotPixels(3000, 1 * ms)
    assert mute(events).t.tolist() == [0, 100, 200, 950, 2500]
    assert Events.concatenate(list(mute(events[k : k + 1] for k in range(13)))).t.tolist() == mute(events).t.tolist()


@pytest.mark.parametrize("rate_hz", [0.05, 1, 5])
def test_noise_and_hot_pixels_are_no_motion_even_at_a_higher_rate_than_real_gestures(data, rate_hz):
    clips = [events for events, _ in load_dataset("dvs-gesture", data / "dvs-gesture", "test")]
    sensor, t = clips[0].shape, np.arange(0, 5 * 10**6, 700)
    hot = Events(t, 60 + t // 700 % 2, t * 0 + 9, t % 2, sensor)  # two neighbours
    background, activity = (
        Events.concatenate([noise(0, 5 * 10**6, rate_hz, sensor=sensor), hot]),
        Activity(sensor, 250_000),
    )
    activity.add(background)
    assert activity.peak < least_activity(clips)
    assert rate_hz > 1 or least_activity(clips) < mean_level(Events.concatenate([clips[0], background]))


@pytest.mark.parametrize("factor", [1, 2])
def test_motion_like_that_of_the_training_clips_is_not_still(factor):
    """Downsampled, these events are so dense that few pixels rest, and motion cannot be told from noise."""
    clips = [Downsample(factor)(moving_shape(300 * ms, (2, 64, 64), seed)) for seed in range(5)]
    preprocessing = Preprocessing.fit((clips, np.arange(5) % 2))
    scene = Scene(preprocessing)
    scene.add(Downsample(factor)(moving_shape(1 * second, (2, 64, 64), seed=9)))
    assert not any(scene.is_still(t) for t in range(200_000, 10**6, 50_000))
    assert factor > 1 or preprocessing.activity > 0


def test_a_balanced_epoch_shows_each_class_equally_often():
    labels = np.repeat([5, 7, 9], [50, 7, 3])
    order = balanced_order(labels, np.random.default_rng(0))
    assert np.unique(labels[order], return_counts=True)[1].tolist() == [20, 20, 20]
    assert np.bincount(order)[:50].max() == 1 and {*np.bincount(order)[57:]} == {6, 7}


def test_a_newcomers_mistakes_are_named(network):
    with pytest.raises(InputError, match="needs the fields t, x, y and p; it has timestamp, x, y"):
        LiveClassifier(network).feed(np.zeros(3, [("timestamp", int), ("x", int), ("y", int)]))
    with pytest.raises(InputError, match="got a class: add brackets"):
        Trainer(network, STBP)
