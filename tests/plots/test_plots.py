import io

import matplotlib
import numpy as np
import pytest
from PIL import Image

from spikesim import Dense, Events, InputError, Network, Raster, Simulator, Spikes, Trace, ms, plots, second
from spikesim.data.readings import TraceReadings, WindowReadings
from spikesim.io import RasterWriter, open_events
from spikesim.io.raster import open_readings
from spikesim.models import IF
from spikesim.plots.streams import input_span
from spikesim.synthetic import moving_shape


def render(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    return figure


def steady(count, start=0, name="a", shape=(2, 10, 20)):
    """`count` spikes spread evenly over a second."""
    number = np.arange(count)
    spikes = Spikes(start + number * 10**6 // max(count, 1), number % np.prod(shape))
    return Raster({name: spikes}, {name: shape}, start, start + 10**6)


def area(stairs):
    values, edges, _ = stairs.get_data()
    return values @ np.diff(edges)


@pytest.mark.parametrize(("count", "start"), [(0, 0), (1, 0), (100, 10**15), (1_000_000, 10**15)])
def test_the_rate_accounts_for_every_spike(count, start):
    spikes, rate = render(plots.plot_raster(steady(count, start))).axes
    assert rate.get_xlim() == (0, 1000)
    assert area(rate.patches[0]) / 1000 * 400 == pytest.approx(count)
    if count < 1000:
        assert len(spikes.lines[0].get_xdata()) == count
    else:
        assert spikes.images[0].get_array().mean() == pytest.approx(count / 400)


def test_names_stay_text_and_no_setting_changes():
    before, name = matplotlib.rcParams.copy(), "$\\nonsense{$\0"
    trace = TraceReadings(name, name, np.array([0]), np.array([5]), np.ones((1, 1)))
    figure = render(plots.plot_run(steady(3, name=name), readings=[trace], title=name))
    assert "nonsense" in figure.get_suptitle()
    render(plots.plot_confusion([[1]], [name]))
    render(plots.plot_learning_curves({f"{name} {name}": [1]}, x_label=name))
    assert matplotlib.rcParams.copy() == before


def test_pictures_put_a_pixel_where_it_is():
    events = Events([5, 6, 7], [3, 3, 19], [1, 1, 9], [0, 1, 1], (2, 10, 20))
    raster = Raster({"a": Spikes(events.t, events.address)}, {"a": events.shape}, 0, 10)
    expected = np.zeros((10, 20))
    expected[1, 3], expected[9, 19] = 2, 1
    panels = plots.plot_run(raster, [events[:1], events[1:]]).axes[:2]
    for axes in [*panels, plots.plot_input(events).axes[0], plots.plot_activity(raster).axes[0]]:
        np.testing.assert_array_equal(axes.images[0].get_array(), expected)


@pytest.mark.parametrize("count", [0, 1, 5000])
def test_the_input_rate_accounts_for_every_event(count):
    events = moving_shape(1 * second)[:count]
    figure = render(plots.plot_input(events))
    seconds = 1e-3 if "(ms)" in figure.axes[-1].get_xlabel() else 1e-6
    off, on = (area(stairs) * seconds for stairs in figure.axes[-1].patches[::2])
    assert (off, on) == pytest.approx((count - events.p.sum(), events.p.sum()))


def test_a_long_trace_keeps_its_peak():
    values = np.zeros((100_000, 1))
    values[54_321] = 7
    figure = plots.plot_traces(TraceReadings("a", "v", np.array([4]), np.arange(100_000), values))
    (line,) = figure.axes[0].lines
    assert (line.get_ydata().max(), line.get_label()) == (7, "neuron 4")
    assert len(line.get_ydata()) < 5000


def test_windows_show_both_quantities():
    s_hat = np.arange(60.0).reshape(3, 20)
    windows = WindowReadings("a", 1000, np.arange(20), np.array([1000, 2000, 3000]), s_hat, 2 * s_hat)
    above, below = render(plots.plot_windows(windows)).axes
    np.testing.assert_array_equal(above.images[0].get_array(), s_hat.T)
    np.testing.assert_array_equal(below.images[0].get_array(), 2 * s_hat.T)


def test_readings_in_a_file_are_shaded_block_by_block(tmp_path, monkeypatch):
    net = Network()
    net.connect(net.input("source", 1), net.population("cells", 10, IF()), Dense([np.arange(1, 11) / 64]))
    sims, spikes = [Simulator(net), Simulator(net)], Spikes(np.arange(4000) * 1000, np.zeros(4000))
    trace, _ = (sim.monitor("cells", Trace(), "v") for sim in sims)
    sims[0].run(spikes, duration=4 * second)
    with RasterWriter(tmp_path / "run.h5") as writer:
        sims[1].run(spikes, duration=4 * second, record=writer)
    monkeypatch.setattr("spikesim.plots.monitors._BLOCK_VALUES", 150)
    with open_readings(tmp_path / "run.h5", start=500 * ms, stop=3500 * ms) as readings:
        (image,) = plots.plot_traces(readings["v"]).axes[0].images
    np.testing.assert_array_equal(image.get_array(), trace.values[500:3500].reshape(-1, 2, 10).mean(axis=1).T)


def test_an_animation_is_the_same_however_the_input_is_chunked(tmp_path):
    events = moving_shape(200 * ms)
    raster = Raster({"a": Spikes([150_000], [0])}, {"a": (1,)}, 0, 200_000)
    chunks = [events[first : first + 999] for first in range(0, len(events), 999)]
    for name, source in (("whole.gif", events), ("chunks.gif", chunks)):
        assert plots.save_animation(tmp_path / name, raster, source, frame=50 * ms) == 4
    assert (tmp_path / "whole.gif").read_bytes() == (tmp_path / "chunks.gif").read_bytes()
    with Image.open(tmp_path / "whole.gif") as image:
        lit = [image.seek(number) or image.convert("L").getpixel((600, 200)) > 128 for number in range(4)]
    assert lit == [False, False, False, True]
    with pytest.raises(InputError, match="already exists"):
        plots.save_animation(tmp_path / "whole.gif", raster)
    with pytest.raises(InputError, match="more than once"):
        plots.save_animation(tmp_path / "new.gif", raster, iter(chunks))


def test_learning_curves_share_panels_and_average_seeds():
    curves = {"train loss": [3, 2, 1], "validation_loss": [4, np.nan, 2], "accuracy": [[0, 0, 1], [0, 1, 1]]}
    loss, accuracy = render(plots.plot_learning_curves(curves)).axes
    assert [line.get_xydata().tolist() for line in loss.lines] == [[[1, 3], [2, 2], [3, 1]], [[1, 4], [3, 2]]]
    assert accuracy.lines[0].get_ydata().tolist() == [0, 0.5, 1]


def test_confusion_has_true_classes_in_rows():
    (axes,) = plots.plot_confusion([[6, 2], [0, 0]]).axes
    assert {text.get_position(): text.get_text() for text in axes.texts} == {(0, 0): "6", (1, 0): "2"}
    assert axes.get_title("left") == "accuracy 75.00%"


def test_receptive_fields_of_a_matrix_and_of_its_kernel_agree():
    kernel = np.random.default_rng(0).normal(size=(6, 2, 3, 4))
    for figure in (
        plots.plot_receptive_fields(kernel),
        plots.plot_receptive_fields(kernel.reshape(6, -1).T, (2, 3, 4)),
    ):
        np.testing.assert_array_equal(figure.axes[0].images[0].get_array()[:3, 5:9], kernel[1, 1] - kernel[1, 0])
    with pytest.raises(InputError, match="24 inputs"):
        plots.plot_receptive_fields(np.ones((24, 6)), (5, 5))


def test_histograms_count_every_weight():
    weights = {"equal": np.ones((900, 3), np.float32), "conv": np.ones((1, 3, 1, 1)), "flat": [0], "none": []}
    figure = render(plots.plot_weights(weights))
    assert [axes.patches[0].get_data().values.sum() for axes in figure.axes if axes.patches] == [2700, 3, 1]


def test_a_monitor_is_drawn_as_its_readings():
    net = Network()
    net.connect(net.input("source", 1), net.population("cell", 1, IF()), Dense([[0.5]]))
    sim = Simulator(net)
    trace = sim.monitor("cell", Trace())
    raster = sim.run(Spikes([1000], [0]), duration=3 * ms)
    for figure in plots.plot_traces(trace), plots.plot_run(raster, readings=sim.monitors):
        assert figure.axes[-1].lines[0].get_ydata().tolist() == [0, 0.5, 0.5]


@pytest.mark.parametrize(
    ("plot", "message"),
    [(plots.plot_raster, "whole Raster"), (plots.plot_traces, "sim.monitor"), (plots.plot_weights, "a name")],
)
def test_an_argument_of_the_wrong_kind_is_named(plot, message):
    with pytest.raises(InputError, match=f"{message}.*got Spikes"):
        plot(Spikes([0], [0]))


def test_the_span_of_a_recording_finds_its_sensor_only_from_the_whole_file(tmp_path):
    t = np.arange(10, 600_000)
    np.save(tmp_path / "a.npy", Events(t, t // 599_999 * 7, t % 3, t % 2, (2, 3, 8)).to_array())
    for stop, end in ((1 * ms, 1000), (None, 600_000), (1 * second, 600_000)):
        recording = open_events(tmp_path / "a.npy")
        assert input_span(recording, None, stop) == (10, end) and recording.shape == (2, 3, 8)
    with pytest.raises(InputError, match=r"runs from 10us to 599\.999ms"):
        input_span(recording, 2 * ms, 1 * ms)
