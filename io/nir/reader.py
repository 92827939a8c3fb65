"""Builds a network from a NIR graph."""

import json
import logging
import math
import os
from collections import deque
from collections.abc import Iterable
from datetime import timedelta
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from spikesim import checks
from spikesim.checks import Array, Shape
from spikesim.conversion.route import LinearMap, Route
from spikesim.errors import FormatError, InputError
from spikesim.io.nir import files, linear, neurons
from spikesim.io.nir.files import Graph, kind
from spikesim.io.nir.neurons import Conventions, Reset
from spikesim.io.output import FilePath
from spikesim.limits import require_memory
from spikesim.network import Network
from spikesim.units import format_us, to_us, us

_MAX_ROUTES = 10_000  # into one node; parallel branches in series multiply
_Routes = list[tuple[str, Route]]  # each with the node its spikes come from


def read_nir(
    graph: FilePath | Any,
    dt: timedelta | None = None,
    reset: Reset | None = None,
    *,
    tau_unit: timedelta | None = None,
    clocked: bool = False,
    dtype: DTypeLike | None = None,
) -> Network:
    """The network of a NIR file or a `nir.NIRGraph`, with a population named after each neuron node.

    `dt` is the time step the graph was trained with, `reset` is "subtract" or "zero", and `tau_unit` is what a
    time constant of 1 means. NIR stores none of them, so each is asked for where it changes the result.
    `clocked` lets neurons fire only every `dt`, as they did in training.
    `net.about["nir"]` lists the output populations, and any delay that was added to a loop.
    """
    flat = files.flatten(files.load(graph) if isinstance(graph, str | os.PathLike) else graph)
    if reset not in ("subtract", "zero", None):
        raise InputError(f'reset must be "subtract" or "zero", got {reset!r}')
    dt_us = None if dt is None else to_us(dt, "dt", minimum=1)
    unit_us = None if tau_unit is None else to_us(tau_unit, "tau_unit", minimum=1)
    stored_us, stored_dtype, about = _own_notes(flat)
    if stored_us is not None:
        if dt_us not in (None, stored_us) or unit_us not in (None, 1_000_000):
            raise InputError(f"this graph states its own dt, {format_us(stored_us)}, and units: give neither")
        dt_us, unit_us = stored_us, 1_000_000
    net = Network(dtype=stored_dtype if dtype is None else dtype)
    found = _Builder(flat, net, Conventions(dt_us, reset, unit_us, net.dtype, clocked)).build()
    classifier = {"classifier": {"output": found["outputs"][0]}} if len(found["outputs"]) == 1 else {}
    net.about = classifier | about | {"nir": found}
    return net


def _own_notes(graph: Graph) -> tuple[int | None, DTypeLike, dict[str, Any]]:
    """The time step, precision and `about` of a graph that we wrote."""
    if "spikesim_format" not in graph.metadata:
        return None, np.float32, {}
    try:
        notes = json.loads(graph.metadata["spikesim"])
        return checks.count(notes["dt_us"], "dt"), np.dtype(notes["dtype"]), dict(notes["about"])
    except (ValueError, TypeError, KeyError) as error:
        raise FormatError(f"this NIR graph's spikesim metadata is damaged: {error}") from error


class _Builder:
    def __init__(self, graph: Graph, net: Network, conventions: Conventions) -> None:
        self.graph, self.net, self.conventions = graph, net, conventions
        self.sources: dict[str, list[str]] = {name: [] for name in graph.nodes}
        self.targets: dict[str, list[str]] = {name: [] for name in graph.nodes}
        for pre, post in graph.edges:
            self.sources[post].append(pre)
            self.targets[pre].append(post)
        self.shapes: dict[str, Shape] = {}  # of each node's output, in the order that input reaches them
        self.linear: dict[str, LinearMap] = {}
        self.routes: dict[str, _Routes] = {}
        self.currents: dict[str, Array] = {}
        self.names: dict[str, str] = {}  # of the group that each input and neuron node becomes
        self.notes: list[str] = []

    def build(self) -> dict[str, Any]:
        self._find_shapes()
        self._follow_routes()
        outputs = self._outputs()
        for name in self._of_kind(["Input"]):
            with self.graph.naming(name):
                self.net.input(self.names[name], self._group_shape(name))
        links = []
        for name in sorted(self._of_kind(neurons.MODELS), key=outputs.__contains__):  # outputs last
            with self.graph.naming(name):
                links += self._add_population(name)
        self._connect(links)
        return {"outputs": [self.names[name] for name in outputs], "notes": self.notes}

    def _of_kind(self, kinds: Iterable[str]) -> list[str]:
        return [name for name in self.shapes if kind(self.graph.nodes[name]) in kinds]

    def _find_shapes(self) -> None:
        waiting: deque[tuple[str, Shape]] = deque()
        for name, node in self.graph.nodes.items():
            if kind(node) == "Input":
                with self.graph.naming(name):
                    if self.sources[name]:
                        raise InputError(f"an edge leads into it, from {self.sources[name][0]!r}")
                    waiting.append((name, _as_shape(node.input_type["input"])))
        if not waiting:
            raise FormatError("this NIR graph has no Input node")
        while waiting:
            name, shape = waiting.popleft()
            if name not in self.shapes:
                with self.graph.naming(name):
                    self.shapes[name] = self._shape_after(name, shape)
                    require_memory(math.prod(self.shapes[name]) * 32, "its output", "check its shape")
                waiting += [(target, self.shapes[name]) for target in self.targets[name]]
        for name in self.graph.nodes:
            if name not in self.shapes:
                with self.graph.naming(name):
                    raise InputError("no path leads to it from an Input node")

    def _shape_after(self, name: str, shape: Shape) -> Shape:
        node = self.graph.nodes[name]
        if kind(node) in ("Input", *neurons.MODELS):
            self.names[name] = node.metadata.get("spikesim_name", name)
        elif kind(node) != "Output":
            self.linear[name] = linear.translate(node, shape, self.conventions.unit_us or 1_000_000)
            return self.linear[name].shape
        return shape

    def _group_shape(self, name: str) -> Shape:
        shape = _as_shape(self.graph.nodes[name].metadata.get("spikesim_shape", self.shapes[name]))
        if math.prod(shape) != math.prod(self.shapes[name]):
            raise InputError(f"its metadata gives the shape {shape}, but it has {self.shapes[name]}")
        return shape

    def _follow_routes(self) -> None:
        """Find what leaves each node: routes back to the neurons that spiked, and a constant current."""
        for name in self.names:
            with self.graph.naming(name):
                self.routes[name] = [(name, Route(self._group_shape(name), self.shapes[name]))]
                self.currents[name] = np.broadcast_to(0.0, self.shapes[name])
        try:
            order = list(TopologicalSorter({name: self.sources[name] for name in self.linear}).static_order())
        except CycleError as error:
            loop = " -> ".join(map(repr, error.args[1]))
            raise FormatError(f"the NIR nodes {loop} form a loop with no neuron in it") from None
        for name in filter(self.linear.__contains__, order):
            with self.graph.naming(name):
                node = self.linear[name]
                routes, current = self._arriving(name, node.takes)
                if getattr(self.graph.nodes[name], "metadata", {}).get("spikesim_silent"):
                    routes = []  # all zeros: it is there because NIR wants a path to every node
                self.routes[name] = [(source, node.route(route)) for source, route in routes]
                self.currents[name] = node.output(current[None])[0]

    def _arriving(self, name: str, shape: Shape) -> tuple[_Routes, Array]:
        routes: _Routes = []
        current = np.zeros(shape)
        for source in self.sources[name]:
            if source not in self.routes:
                raise InputError(f"it takes input from the Output node {source!r}")
            if math.prod(self.shapes[source]) != math.prod(shape):
                raise InputError(f"it takes shape {shape}, but {source!r} gives it {self.shapes[source]}")
            routes += self.routes[source]
            current += self.currents[source].reshape(shape)
        if len(routes) > _MAX_ROUTES:
            raise InputError(f"more than {_MAX_ROUTES:,} separate paths lead to it")
        return routes, current

    def _outputs(self) -> list[str]:
        """The neuron nodes that the graph ends in. Whatever came after them would be lost."""
        outputs = []
        for name in self.shapes:
            node = self.graph.nodes[name]
            if kind(node) != "Output" and self.targets[name]:
                continue
            with self.graph.naming(name):
                if name in self.names:
                    outputs.append(name)
                    continue
                routes, current = self._arriving(name, self.shapes[name])
                if name in self.linear:
                    routes, current = self.routes[name], self.currents[name]
                weighs = any(route.chain or route.delay_us or (route.scale != 1).any() for _, route in routes)
                if len(routes) != 1 or weighs or current.any():
                    raise InputError(
                        f"it takes weighted, summed or delayed values from {', '.join(map(repr, self.sources[name]))}, "
                        "and only neurons can be read: end the graph with a neuron node, such as I or LI"
                    )
                outputs.append(routes[0][0])
        return [name for name in dict.fromkeys(outputs) if kind(self.graph.nodes[name]) != "Input"]

    def _add_population(self, name: str) -> list[tuple[str, str, Route]]:
        shape = self._group_shape(name)
        routes, current = self._arriving(name, shape)
        for source, _ in routes:
            if kind(self.graph.nodes[source]) in neurons.READOUTS:
                raise InputError(f"it takes the potential of {source!r}, and only spikes travel here")
        made = neurons.translate(self.graph.nodes[name], shape, current, self.conventions)
        grid = self.conventions.step_us("a clocked run") * us if self.conventions.clocked else None
        self.net.population(self.names[name], shape, made.model, grid=grid, initial=made.initial)
        return [(source, name, route.reshaped(shape).scaled(made.gain)) for source, route in routes]

    def _connect(self, links: list[tuple[str, str, Route]]) -> None:
        """A clocked simulator sends a loop's spikes round in one step, so an edge that closes a loop gets dt."""
        rank = {name: position for position, name in enumerate(self.shapes)}
        instant: dict[str, set[str]] = {name: set() for name in self.names}
        for pre, post, route in links:
            if not route.delay_us and rank[pre] < rank[post]:
                instant[pre].add(post)
        for pre, post, route in links:
            with self.graph.naming(post):
                delay_us = route.delay_us
                if not delay_us and _reaches(instant, post, pre):
                    added = self.conventions.step_us(f"the delay of its loop from {pre!r}")
                    self.notes.append(
                        f"the edge from {pre!r} back to {post!r} closes a loop with no delay, "
                        f"so it was given one time step, {format_us(added)}"
                    )
                    logging.getLogger("spikesim").warning("NIR graph: %s", self.notes[-1])
                    delay_us = added
                elif not delay_us:
                    instant[pre].add(post)
                self.net.connect(self.names[pre], self.names[post], route.connectivity(), delay_us * us)


def _reaches(edges: dict[str, set[str]], start: str, goal: str) -> bool:
    seen, frontier = {start}, {start}
    while frontier := {post for pre in frontier for post in edges[pre]} - seen:
        seen |= frontier
    return goal in seen


def _as_shape(sizes: Any) -> Shape:
    return checks.as_shape(checks.whole_numbers(np.ravel(sizes), "shape", 1, 2**31).astype(int).tolist(), "shape")
