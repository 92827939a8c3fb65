"""Checks CubaLIF's spike times against NEST's iaf_psc_exp_ps_lossless, which solves the same equations off the grid.

    python -m venv nest-env && nest-env/bin/pip install nest-simulator
    python benchmarks/check_cuba_nest.py nest-env/bin/python

NEST resets at the very crossing, and spikesim at the next whole microsecond, so after a neuron's first spike the two
start from slightly different states. Each trial's first spikes are therefore held to 1 us, and the rest reported.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

DURATION_MS, REFRACTORY_MS, DELAY_MS, INPUTS = 500, 2, 1, 200
# (tau, tau_syn) in ms. NEST's model refuses equal time constants.
TIME_CONSTANTS = [(10, 2), (20, 5), (10, 0.5), (10, 9.9), (5, 15)]


def make_trials(count: int) -> list[dict]:
    """Single neurons under random excitation and inhibition; one in three has a bias above threshold."""
    rng, trials = np.random.default_rng(0), []
    for number in range(count):
        tau, tau_syn = TIME_CONSTANTS[number % len(TIME_CONSTANTS)]
        times = np.sort(rng.choice(np.arange(1000, (DURATION_MS - 10) * 1000), INPUTS, replace=False))
        weights = rng.normal(1, 3, INPUTS) * 2 / tau_syn
        bias = [0.0, 0.5, 1.2][number % 3]
        trials.append({"tau": tau, "tau_syn": tau_syn, "bias": bias, "t": times.tolist(), "weights": weights.tolist()})
    return trials


def run_nest(trials: list[dict]) -> dict:
    import nest

    nest.set(resolution=0.1)
    recorders = []
    for trial in trials:
        # With C_m = tau_m the resistance is 1, so currents and potentials share a unit, as in CubaLIF.
        parameters = {"tau_m": trial["tau"], "C_m": trial["tau"], "I_e": trial["bias"], "t_ref": REFRACTORY_MS}
        parameters |= {"tau_syn_ex": trial["tau_syn"], "tau_syn_in": trial["tau_syn"]}
        parameters |= {"E_L": 0, "V_m": 0, "V_reset": 0, "V_th": 1}
        neuron = nest.Create("iaf_psc_exp_ps_lossless", params={key: float(x) for key, x in parameters.items()})
        sources = nest.Create(
            "spike_generator", INPUTS, [{"precise_times": True, "spike_times": [t / 1000]} for t in trial["t"]]
        )
        nest.Connect(sources, neuron, syn_spec={"weight": np.array([trial["weights"]]), "delay": float(DELAY_MS)})
        recorders.append(nest.Create("spike_recorder"))
        nest.Connect(neuron, recorders[-1])
    nest.Simulate(float(DURATION_MS))
    spikes = [(np.array(recorder.get("events")["times"]) * 1000).tolist() for recorder in recorders]
    return {"version": nest.__version__, "spikes": spikes}


def run_spikesim(trial: dict, dtype: str) -> np.ndarray:
    import spikesim as ss
    from spikesim import ms
    from spikesim.models import CubaLIF

    model = CubaLIF(trial["tau"] * ms, trial["tau_syn"] * ms, refractory=REFRACTORY_MS * ms, bias=trial["bias"])
    net = ss.Network(dtype=dtype)
    weights = ss.Dense(np.array(trial["weights"])[:, None])
    net.connect(net.input("in", INPUTS), net.population("cell", 1, model), weights, delay=DELAY_MS * ms)
    return ss.Simulator(net).run(ss.Spikes(trial["t"], range(INPUTS)), until=DURATION_MS * ms)["cell"].t


def compare(trials: list[dict], expected: list[list[float]], dtype: str) -> bool:
    pairs = [(run_spikesim(trial, dtype), theirs) for trial, theirs in zip(trials, expected, strict=True)]
    first = np.array([ours[0] - theirs[0] for ours, theirs in pairs])
    lags = [ours - theirs for ours, theirs in pairs if len(ours) == len(theirs)]
    later = abs(np.concatenate([lag[1:] for lag in lags]))
    print(
        f"{dtype}: {sum(len(ours) for ours, _ in pairs):,} spikes, the same count in {len(lags)} of {len(pairs)} "
        f"trials; first spikes {first.min():.3f} to {first.max():.3f} us after NEST's; later ones differ by "
        f"{np.median(later):.2f} us (median), {np.percentile(later, 99):.1f} us (99%), {later.max():.1f} us (most)"
    )
    return len(lags) == len(pairs) and abs(first).max() <= 1 + (0.05 if dtype == "float32" else 1e-6)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="a Python that has NEST")
    parser.add_argument("--trials", type=int, default=60)
    parser.add_argument("--nest-output", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    trials = make_trials(arguments.trials)
    if arguments.nest_output:  # this is the other Python, which is handed the trials
        arguments.nest_output.write_text(json.dumps(run_nest(json.load(sys.stdin))))
        return 0
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "spikes.json")
        command = [arguments.python, __file__, arguments.python, "--nest-output", output]
        subprocess.run(command, input=json.dumps(trials), text=True, stdout=subprocess.DEVNULL, check=True)
        nest = json.loads(output.read_text())
    print(f"NEST {nest['version']}: {sum(map(len, nest['spikes'])):,} spikes")
    agreed = [compare(trials, nest["spikes"], dtype) for dtype in ("float64", "float32")]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
