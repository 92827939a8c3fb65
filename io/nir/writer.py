"""Writes a network as a NIR graph."""

from datetime import timedelta
from typing import Any

import h5py
import numpy as np

from spikesim.errors import InputError
from spikesim.io import hdf5
from spikesim.io.nir import export_neurons, files, tools
from spikesim.io.nir.graph_writer import GraphWriter
from spikesim.io.nir.tool_writer import ToolWriter
from spikesim.io.output import FilePath, check_output, replacing
from spikesim.network import Network
from spikesim.units import ms, to_us


def write_nir(net: Network, path: FilePath, overwrite: bool = False, *, target: str = "nir", **options: Any) -> None:
    """Export a network as a NIR file. This needs the `nir` extra.

    Args:
        net: The network.
        path: The file to write.
        overwrite: Replace the file if it exists.
        target: The tool that is to run it, as for `to_nir`.
        **options: `dt`, `allow_subtract` and `freeze`, as for `to_nir`.

    Examples:
        >>> from spikesim.models import IF
        >>> net = ss.Network()
        >>> link = net.connect(net.input("in", 2), net.population("out", 2, IF()), ss.Dense(np.eye(2)))
        >>> write_nir(net, "network.nir", target="snntorch", dt=1 * ms)
    """
    if not isinstance(net, Network):
        raise InputError(f"write_nir takes a Network and then a path, got {type(net).__name__} first")
    check_output(path, overwrite)
    graph = to_nir(net, target=target, **options)
    tool = tools.find(target, "target")
    with replacing(path, overwrite) as draft, draft.open("r+b") as file:
        files.library().write(file, graph, compression="gzip" if _is_repetitive(graph) else None)
        if tool and tool.importer.old_nir:
            with h5py.File(file, "r+") as written:
                del written["node/nodes/input/metadata"]
                for node in written["node/nodes"].values():
                    node.pop("v_reset", None)


def _is_repetitive(graph: Any) -> bool:
    """Whether many numbers repeat the one before. gzip takes 30 times as long, and saves 7% of trained weights."""
    nodes = filter(None, files.flatten(graph).nodes.values())
    arrays = [value.ravel("K") for node in nodes for value in vars(node).values() if isinstance(value, np.ndarray)]
    return 4 * sum(int(np.count_nonzero(each[1:] == each[:-1])) for each in arrays) > sum(map(len, arrays))


def to_nir(
    net: Network,
    *,
    target: str = "nir",
    dt: timedelta | None = None,
    allow_subtract: bool = False,
    freeze: bool = False,
) -> Any:
    """Export a network as a `nir.NIRGraph`. This needs the `nir` extra.

    What the graph or its target cannot hold is refused by name.

    Args:
        net: A network of `IF`, `LIF`, `CubaLIF` or `DiscreteLIF` neurons.
        target: The tool that is to run it: "snntorch", "sinabs", "norse", "spikingjelly" or "rockpool". With "nir",
            the graph is in NIR's own equations.
        dt: The stretch of input that will be one step there. By default the network's grid or step, or else 1 ms.
        allow_subtract: For "nir", write a subtractive reset as metadata, which other tools ignore.
        freeze: Write the weights of a connection that learns as they stand, without the rule. Short-term plasticity
            is always refused, since it changes what each spike delivers.

    Examples:
        >>> from spikesim.models import IF
        >>> net = ss.Network()
        >>> link = net.connect(net.input("in", 2), net.population("out", 2, IF()), ss.Dense(np.eye(2)))
        >>> type(to_nir(net).nodes["out"]).__name__
        'IF'
    """
    if not isinstance(net, Network):
        raise InputError(f"to_nir needs a Network, got {type(net).__name__}")
    if not net.inputs or not net.populations:
        raise InputError("a NIR graph needs an input and a population, and this network lacks one")
    tool = tools.find(target, "target")
    own_steps = filter(None, map(export_neurons.step_of, net.populations.values()))
    dt_us = to_us(next(own_steps, ms) if dt is None else dt, "dt", minimum=1)
    for population in net.populations.values():
        export_neurons.check(net, population, dt_us)
        if tool is None:
            export_neurons.check_equations(population, allow_subtract)
    for link in net.connections:
        if link.pre_neurons or link.post_neurons:
            raise InputError(f"{link} cannot be written as NIR, which has no slices: connect whole populations")
        if changing := [rule for rule in link.rules if rule.defines("release", "deliver")]:
            raise InputError(
                f"{link} cannot be written as NIR, which has no short-term plasticity: without "
                f"{type(changing[0]).__name__}, its spikes would deliver other weights"
            )
        if link.rule is not None and not freeze:
            raise InputError(
                f"{link} cannot be written as NIR, which has no learning rule: freeze=True writes the weights alone"
            )
    nodes, edges = (ToolWriter(net, tool, dt_us) if tool else GraphWriter(net, dt_us)).graph()
    about = {key: value for key, value in net.about.items() if key != "nir"}
    notes = hdf5.to_json({"dt_us": dt_us, "dtype": net.dtype.name, "target": target, "about": about}, "about")
    metadata = {"spikesim_format": files.FORMAT_VERSION, "spikesim": notes}
    # nir's own check takes every kernel for square.
    return files.library().NIRGraph(nodes, edges, metadata, type_check=False)
