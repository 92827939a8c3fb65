import nir
import numpy as np
import pytest

import spikesim as ss
from helpers.paths import STORED_FILES
from spikesim import ms, us
from spikesim.io import read_nir, to_nir, write_nir
from spikesim.learning import STDP, TsodyksMarkram
from spikesim.models import IF, LIF, AdaptiveLIF, CubaLIF, DiscreteLIF, MaxPool

SHAPE = (2, 8, 8)


def recurrent(net, rng):
    taus = rng.integers(2000, 9000, 12).astype("timedelta64[us]")
    net.population("a", 12, LIF(taus, rng.uniform(0.8, 1.2, 12), reset=-0.2, rest=0.1, bias=0.95))
    net.population("b", (2, 3), CubaLIF(5 * ms, 1300 * us, rest=0.2))
    net.connect("in/put", "a", ss.Dense(rng.normal(0.02, 0.2, (128, 12))), delay=70 * us)
    pre, post, delays = rng.integers(0, 12, 30), rng.integers(0, 6, 30), rng.choice([0, 13, 900], 30)
    net.connect("a", "b", ss.Sparse(pre, post, rng.uniform(0, 2, 30), delays))
    net.connect("b", "a", ss.Dense(rng.normal(0, 0.3, (6, 12))), delay=1 * ms)


def convolutional(net, rng):
    net.population("map", (3, 2, 2), IF(bias=np.array([0.1, 0, -0.1])[:, None, None]))
    net.population("pooled", (3, 1, 1), IF(2))  # whole inputs land exactly on this threshold
    net.population("output", 4, IF(reset="subtract"))
    conv = ss.Conv2d(rng.normal(0.03, 0.1, (3, 2, 3, 3)), padding=1)
    net.connect("in/put", "map", [ss.SumPool2d(2), conv, ss.SumPool2d(2)], delay=1 * ms)
    net.connect("map", "pooled", ss.SumPool2d(2))
    net.connect("pooled", "output", ss.Dense(rng.uniform(0, 1, (3, 4))))


def unflattened(net, rng):
    net.population("map", (4, 4), IF(), initial={"v": 0})
    net.population("next", (2, 3, 3), IF(bias=rng.uniform(0, 0.1, (2, 3, 3))))
    net.population("clock", 2, LIF(3 * ms, bias=[1.5, 2]), initial={"v": 0.5})
    net.connect("in/put", "map", ss.Dense(rng.uniform(0, 0.2, (128, 16))))
    net.connect("map", "next", ss.Conv2d(rng.uniform(0, 0.5, (2, 1, 2, 2))))


@pytest.mark.parametrize(
    ("build", "dtype"),
    [(recurrent, np.float64), (convolutional, np.float32), (unflattened, np.float32)],
)
def test_export_then_import_gives_the_same_raster(tmp_path, build, dtype):
    rng, net = np.random.default_rng(0), ss.Network(dtype=dtype)
    net.input("in/put", SHAPE)
    net.about["purpose"] = "a test"
    build(net, rng)
    given = ss.Spikes(rng.integers(0, 100_000, 1000), rng.integers(0, 128, 1000))
    expected = ss.Simulator(net).run(given, until=110 * ms)
    assert min(map(expected.count, expected)) > 20
    write_nir(net, tmp_path / "net.nir", allow_subtract=True)
    nir.read(tmp_path / "net.nir", type_check=True)
    for graph in tmp_path / "net.nir", to_nir(net, dt=100 * us, allow_subtract=True):
        again = read_nir(graph)
        raster = ss.Simulator(again).run(given, until=110 * ms)
        assert (dict(raster), raster.shapes) == (dict(expected), expected.shapes)
        assert (again.dtype, again.about["purpose"], list(again.inputs)) == (dtype, "a test", ["in/put"])


def single(model=None, rule=None, drive=None, **options):
    net = ss.Network()
    cells = net.population("cells", 1, model or IF(), **options)
    net.connect(net.input("in", 1), cells, ss.Dense([[0.5]]), rule=rule)
    if drive:
        net.drive(cells, drive)
    return net


def test_the_graph_means_the_same_without_our_metadata():
    graph = to_nir(single(LIF(10 * ms, bias=0.3)), dt=100 * us)
    cells, weights = graph.nodes["cells"], graph.nodes["cells_affine"]
    assert cells.tau == pytest.approx(0.01)
    assert cells.r * weights.weight[0] * (1 - np.exp(-1e-4 / cells.tau)) == pytest.approx(0.5)
    assert cells.v_leak + cells.r * weights.bias == pytest.approx(0.3)
    assert np.nextafter(cells.v_threshold, np.inf) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": IF(refractory=1 * ms)}, "refractory"),
        ({"model": IF(reset="subtract")}, "allow_subtract"),
        ({"model": AdaptiveLIF()}, "AdaptiveLIF"),
        ({"model": MaxPool()}, "MaxPool"),
        ({"model": CubaLIF(bias=0.5)}, "bias passes the synapse"),
        ({"model": DiscreteLIF()}, "as target"),
        ({"winner_take_all": ss.WinnerTakeAll()}, "winner-take-all"),
        ({"initial": {"v": 0.5}}, "initial potential"),
        ({"drive": ss.Poisson(10, 1)}, "drive"),
        ({"rule": STDP()}, "freeze=True"),
    ],
)
def test_what_nir_cannot_hold_is_refused_by_name(tmp_path, options, cause):
    with pytest.raises(ss.InputError, match=f"'cells'.*{cause}"):
        write_nir(single(**options), tmp_path / "net.nir")
    assert not list(tmp_path.iterdir())


def test_a_grid_becomes_the_time_step_and_comes_back():
    net, given = single(LIF(20 * ms, threshold=0.9), grid=2 * ms), ss.Spikes([100, 300, 5000, 5100], [0] * 4)
    assert ss.Simulator(read_nir(to_nir(net))).run(given)["cells"].t.tolist() == [2000, 6000]
    with pytest.raises(ss.InputError, match=r"'cells'.*grid of 2ms.*1ms"):
        to_nir(net, dt=1 * ms)


def test_fixed_steps_come_back():
    back = read_nir(to_nir(single(LIF(), grid=2 * ms, fixed_steps=True))).populations["cells"]
    assert (back.grid, back.fixed_steps) == (2 * ms, True)
    assert not read_nir(to_nir(single(LIF(), grid=2 * ms))).populations["cells"].fixed_steps


@pytest.mark.parametrize("rule", [TsodyksMarkram(), (STDP(), TsodyksMarkram())])
@pytest.mark.parametrize("freeze", [False, True])
def test_short_term_plasticity_is_never_dropped(rule, freeze):
    with pytest.raises(ss.InputError, match="no short-term plasticity: without TsodyksMarkram"):
        to_nir(single(rule=rule), freeze=freeze)


def test_a_file_in_the_first_format_opens_whole():
    net = ss.Network()
    net.input("in", 2)
    net.population("a", 2, IF(reset="subtract", bias=0.125))
    net.population("b", 1, LIF(4 * ms, bias=0.5))
    net.population("c", 1, CubaLIF(5 * ms, 2 * ms))
    net.connect("in", "a", ss.Dense([[0.5, 0.25], [0.25, 1.0]]))
    net.connect("a", "b", ss.Dense([[0.5], [0.25]]), delay=70 * us)
    net.connect("b", "c", ss.Dense([[3.0]]))
    stored, given = read_nir(STORED_FILES / "export-1.nir"), ss.Spikes(range(0, 60_000, 1000), [0, 1] * 30)
    expected = ss.Simulator(net).run(given)
    assert min(map(expected.count, expected)) > 5
    assert (dict(ss.Simulator(stored).run(given)), stored.about["purpose"]) == (dict(expected), "a test")


def test_a_plastic_connection_is_written_frozen_on_request():
    (link,) = read_nir(to_nir(single(rule=STDP()), freeze=True)).connections
    assert (link.rule, link.chain[0].weights.tolist()) == (None, [[0.5]])


def test_a_file_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "net.nir"
    path.write_text("mine")
    with pytest.raises(FileExistsError):
        write_nir(single(), path)
    assert path.read_text() == "mine"
    write_nir(single(), path, overwrite=True)
    assert list(read_nir(path).populations) == ["cells"]


def test_options_that_contradict_our_own_file_are_refused():
    with pytest.raises(ss.InputError, match="its own dt, 1ms"):
        read_nir(to_nir(single(LIF())), 100 * us)
    with pytest.raises(ss.InputError, match="give no source"):
        read_nir(to_nir(single(LIF())), source="norse")
    with pytest.raises(ss.InputError, match="contradicts"):
        read_nir(to_nir(single()), reset="subtract")


def test_sparse_weights_are_compressed_and_dense_ones_are_not(tmp_path):
    weights = np.random.default_rng(0).normal(size=(300, 300)).astype(np.float32)
    sizes = []
    for step in (ss.Sparse([0], [1], 0.5), ss.Dense(weights)):
        net = ss.Network()
        net.connect(net.input("in", 300), net.population("out", 300, IF()), step)
        write_nir(net, tmp_path / "a.nir", overwrite=True)
        sizes.append((tmp_path / "a.nir").stat().st_size)
    assert sizes[0] < weights.nbytes / 4 and sizes[1] > weights.nbytes
    assert np.array_equal(read_nir(tmp_path / "a.nir").connections[0].chain[0].weights, weights)
