"""Workloads in Brian2's C++ standalone mode. The time is its simulation loop's alone, and the memory its binary's."""

import subprocess
import tempfile

import brian2 as b
import numpy as np
import workloads
from workloads import TAU_MS, fastest, timed


def begin(step_ms):
    b.set_device("cpp_standalone", build_on_run=False)
    b.defaultclock.dt = step_ms * b.ms


def neurons(size, threshold=1, reset=0, refractory_ms=0, order=1):
    """Within a step, things happen by `order`, so that synapses act before the thresholds they lead to."""
    held = " (unless refractory)" if refractory_ms else ""
    group = b.NeuronGroup(
        size,
        f"dv/dt = -v / ({TAU_MS} * ms) : 1{held}",
        threshold=f"v >= {threshold}",
        reset=f"v = {reset}",
        refractory=refractory_ms * b.ms if refractory_ms else False,
        method="exact",
    )
    group.thresholder["spike"].order = 2 * order
    return group


def synapses(source, target, order=1, model="w : 1", on_pre="v_post += w", **options):
    link = b.Synapses(source, target, model, on_pre=on_pre, **options)
    link.pre.when, link.pre.order = "thresholds", 2 * order - 1
    return link


def simulate(job, duration_ms, groups, *parts, extra=dict):
    monitors = {name: b.SpikeMonitor(group, when="end") for name, group in groups.items()}
    b.Network(*groups.values(), *monitors.values(), *parts).run(duration_ms * b.ms)
    with tempfile.TemporaryDirectory() as folder:
        setup, _ = timed(b.device.build, directory=folder, run=False)

        def run():
            b.device.run(with_output=False)
            return b.device._last_run_time, {name: int(m.num_spikes) for name, m in monitors.items()} | extra()

        seconds, work = fastest(job, run)
        # Once more under GNU time: a direct child of this process would count this one's memory as its own.
        command = ["/usr/bin/time", "-f", "%M", "./main", "--results_dir", f"{folder}/results/"]
        peak_kb = subprocess.run(command, cwd=folder, capture_output=True, check=True).stderr.split()[-1]
    return {"seconds": seconds, "setup": setup, "work": work, "peak_mb": int(peak_kb) / 1024}


def dvs_dense(job):
    w = workloads.dvs_dense(job)
    begin(1)
    steps, address = np.unique([w.t // 1000, w.address], axis=1)  # one event of an address in a step, at most
    retina = b.SpikeGeneratorGroup(len(w.first), address, steps * b.ms)
    hidden, out = neurons(512), neurons(11, order=2)
    first, second = synapses(retina, hidden), synapses(hidden, out, order=2)
    for link, weights in ((first, w.first), (second, w.second)):
        link.connect()
        link.w = weights.ravel()
    return simulate(job, w.ms, {"hidden": hidden, "out": out}, retina, first, second)


def brunel(job):
    w = workloads.brunel(job)
    begin(0.1)
    b.seed(job.seed)
    group, links = neurons(w.size, threshold=20, reset=10, refractory_ms=2), []
    for pre, post, weight in w.projections:
        # Synapses that run before the threshold see the spikes of the step before, which is 0.1 ms of the delay.
        links.append(synapses(group, group, model="", on_pre=f"v_post += {weight}", delay=1.4 * b.ms))
        links[-1].connect(i=pre.astype(np.int32), j=post.astype(np.int32))
    drive = b.PoissonInput(group, "v", 1000, 20 * b.Hz, 0.1, when="thresholds", order=1)
    return simulate(job, w.ms, {"all": group}, drive, *links)


def stdp(job):
    w = workloads.stdp(job)
    begin(0.1)
    source, out = b.SpikeGeneratorGroup(1000, w.index, w.t * b.us), neurons(100, threshold=20)
    link = synapses(
        source,
        out,
        model=f"""w : 1
            dx/dt = -x / ({TAU_MS} * ms) : 1 (event-driven)
            dy/dt = -y / ({TAU_MS} * ms) : 1 (event-driven)""",
        on_pre=f"v_post += w; w = clip(w - {1.05 * w.a_plus} * y, 0, {w.w_max}); x += 1",
        on_post=f"w = clip(w + {w.a_plus} * x, 0, {w.w_max}); y += 1",
    )
    link.connect()
    link.w = w.weights.ravel()
    return simulate(job, w.ms, {"out": out}, source, link, extra=lambda: {"mean weight": link.w[:].mean() / w.w_max})


def sparse(job):
    w = workloads.sparse(job)
    begin(0.1)
    source, group = b.SpikeGeneratorGroup(len(w.t), np.arange(len(w.t)), w.t * b.us), neurons(w.size)
    forcing, link = synapses(source, group, model="", on_pre="v_post += 2"), synapses(group, group, delay=0.9 * b.ms)
    forcing.connect(i=np.arange(len(w.t)), j=w.forced)
    link.connect(i=w.pre, j=w.post)
    link.w = w.weights
    return simulate(job, w.ms, {"all": group}, source, forcing, link)


if __name__ == "__main__":
    workloads.serve(globals())
