"""One spike rule at a connection: its parameters, traces and state, and its hooks applied to one synapse or source.

Each *step* here takes a rule's state and a value, and returns a value. `in_turn` passes that through several rules.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from spikesim.engine.synapses.traces import Traces, move_traces, note_spike, to_present
from spikesim.jit import Struct, aligned_copy, aligned_zeros, hook, with_hooks
from spikesim.jit.intrinsics import load, store, values_of
from spikesim.plugins.spike_rule import SpikeRule
from spikesim.support.checks import Array

own_hook, MODULATED = hook("own_hook"), hook("MODULATED")
step, earlier, NUMBER = hook("step"), hook("earlier"), hook("NUMBER")


class RuleState(Struct):
    constants: Struct  # what a hook of a source sees as `rule`
    variables: Struct  # what a hook of a synapse sees as `s`
    state: Struct  # the columns among those
    source_state: Struct
    pre: Traces
    post: Traces

    def __init__(
        self, rule: SpikeRule, sizes: tuple[int, int, int], dtype: np.dtype, target_state: Mapping[str, Array]
    ) -> None:
        """`sizes` counts synapses, axons and targets. State decays by a closed form, and so is float64."""
        synapses, axons, targets = sizes
        source_state = {name: aligned_zeros(axons, np.float64) for name in rule.source_state}
        super().__init__(
            constants=Struct(),
            variables=Struct(),
            state=Struct(**{name: aligned_zeros(synapses, np.float64) for name in rule.state}),
            source_state=Struct(**source_state),
            pre=Traces(rule.pre_traces, axons, dtype, source_state),
            post=Traces(rule.post_traces, targets, dtype, {name: target_state[name] for name in rule.target_state}),
        )
        self._real = dtype.type
        self.configure(rule)

    def configure(self, rule: SpikeRule) -> None:
        """Take the parameters of `rule`, keeping the state."""
        self.rule, exact = rule, rule.constants()
        constants = {name: self._real(value) for name, value in exact.items()}
        reward = {"reward": np.float64(0)} if rule.third_factor else {}
        self.constants, self.variables = Struct(**constants), Struct(**constants, **self.state.fields(), **reward)
        for side in (self.pre, self.post):
            side.taus_us[:] = [1000 * exact[trace.tau] for trace in side.declared.values()]
        self._initial = {
            name: exact[variable.initial] if isinstance(variable.initial, str) else variable.initial
            for name, variable in {**rule.state, **rule.source_state}.items()
        }

    def partition(self, first: int, last: int) -> Self:
        """Synapses and targets are shared, as each is one thread's. The sources' state is copied."""
        source_state = {name: aligned_copy(column) for name, column in self.source_state.fields().items()}
        pre = Traces(self.pre.declared, len(self.pre.last), self.pre.values.dtype, source_state)
        pre.take(self.pre, slice(None))
        pre.taus_us = self.pre.taus_us
        return self.sibling(source_state=Struct(**source_state), pre=pre, post=self.post.partition(first, last))

    def reset(self) -> None:
        for name, column in (self.state.fields() | self.source_state.fields()).items():
            column.fill(self._initial[name])
        self.pre.values.fill(0)
        self.post.values.fill(0)


def in_turn(function: Callable[..., Any], rules: Sequence[SpikeRule | None], name: str | None = None) -> Any:
    """A hook `(states, value, arguments) -> value` that takes the step `function` for each rule that is not None.

    Given the `name` of a hook, the step calls that one, and rules without it are passed over.
    """
    chain = _unchanged
    for number, rule in enumerate(rules):
        if rule and (name is None or rule.defines(name)):
            own = with_hooks(function, own_hook=name and getattr(rule, name), MODULATED=bool(rule.third_factor))
            chain = with_hooks(_in_turn, step=own, earlier=chain, NUMBER=number)
    return chain


def _unchanged(states: Struct, value: Any, arguments: Any) -> Any:
    return value


def _in_turn(states: Struct, value: Any, arguments: Any) -> Any:
    return step(values_of(states)[NUMBER], earlier(states, value, arguments), *arguments)


def move_step(rule: RuleState, t: int) -> int:
    move_traces(rule.pre, t)
    move_traces(rule.post, t)
    return t


def arrival_step(rule: RuleState, t: int, axon: int) -> int:
    note_spike(rule.pre, axon, t)
    return t


def spike_step(rule: RuleState, t: int, slot: int) -> int:
    note_spike(rule.post, slot, t)
    return t


def recover_step(rule: RuleState, dt: float, axon: int) -> float:
    pre = load(rule.source_state, axon)
    own_hook(pre, load(rule.constants, 0), dt)
    store(rule.source_state, axon, pre)
    return dt


def release_step(rule: RuleState, factor: float, axon: int, t: int) -> float:
    pre = load(rule.pre.columns, axon)
    to_present(pre, rule.pre, t)
    released = own_hook(pre, load(rule.constants, 0))
    store(rule.source_state, axon, pre)
    return factor * released


def advance_step(rule: RuleState, w: float, synapse: int, reward: float, dt: float) -> float:
    s = load(rule.variables, synapse)
    if MODULATED:
        s.reward = reward
    result = own_hook(w, s, dt)
    store(rule.state, synapse, s)
    return result


def synapse_step(rule: RuleState, w: float, synapse: int, axon: int, slot: int, t: int, reward: float) -> float:
    """`deliver`, `on_arrival` or `on_post`."""
    s, pre, post = load(rule.variables, synapse), load(rule.pre.columns, axon), load(rule.post.columns, slot)
    to_present(pre, rule.pre, t)
    to_present(post, rule.post, t)
    if MODULATED:
        s.reward = reward
    result = own_hook(w, pre, post, s)
    store(rule.state, synapse, s)
    return result
