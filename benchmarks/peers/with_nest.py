"""Workloads in NEST. The time is that of `Run` alone, after `Prepare` has built its tables."""

import nest
import numpy as np
import workloads
from workloads import TAU_MS, timed


def brunel_exact(job):
    w = workloads.brunel(job)
    nest.verbosity = nest.VerbosityLevel.ERROR
    nest.set(resolution=0.1, rng_seed=job.seed + 1, local_num_threads=1)

    def build():
        parameters = {"tau_m": TAU_MS, "t_ref": 2.0, "E_L": 0.0, "V_m": 0.0, "V_reset": 10.0, "V_th": 20.0}
        group, recorder = nest.Create("iaf_psc_delta_ps", w.size, parameters), nest.Create("spike_recorder")
        for pre, post, weight in w.projections:
            synapse = {"weight": np.full(len(pre), weight), "delay": np.full(len(pre), 1.5)}
            nest.Connect(pre.astype(np.int64) + 1, post.astype(np.int64) + 1, "one_to_one", synapse)
        drive = nest.Create("poisson_generator_ps", params={"rate": 20_000.0})
        nest.Connect(drive, group, syn_spec={"weight": 0.1, "delay": 1.5})
        nest.Connect(group, recorder, syn_spec={"delay": 1.5})
        nest.Prepare()
        return recorder

    setup, recorder = timed(build)
    seconds, _ = timed(nest.Run, w.ms)
    return {"seconds": seconds, "setup": setup, "work": {"all": int(recorder.n_events)}}


def first_result(job):
    neurons, recorder = nest.Create("iaf_psc_delta", 20, {"I_e": 400.0}), nest.Create("spike_recorder")
    nest.Connect(neurons, recorder)
    nest.Simulate(100.0)
    return {"work": {"spikes": int(recorder.n_events)}}


if __name__ == "__main__":
    workloads.serve(globals())
