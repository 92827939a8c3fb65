"""Our populations as NIR's neuron nodes: the reverse of `neurons`."""

from typing import Any

import numpy as np

from spikesim import plugins
from spikesim.checks import Array, Shape
from spikesim.errors import InputError
from spikesim.io.nir import files
from spikesim.io.nir.neurons import READOUTS, SPIKING, UNREACHABLE, potential_gain
from spikesim.network import Network
from spikesim.population import Population


def check(net: Network, population: Population, allow_subtract: bool) -> None:
    """Refuse a population that NIR cannot describe."""
    model, values = population.model, _values(population)
    name = plugins.name_of("model", type(model))
    lacks = {
        f"model like {type(model).__name__}, only IF, LIF and CubaLIF": not (
            name in SPIKING and plugins.is_installed("model", type(model))
        ),
        "refractory period": values["refractory"].any(),
        "grid": population.grid is not None,
        "winner-take-all": population.winner_take_all is not None,
        "Poisson or step drive": any(target is population for target, _ in net.drives),
        "initial potential for IF": name == "IF" and values["v"].any(),
        "initial current, and its bias passes the synapse: put the bias into `rest`, "
        "or start with current = -bias": name == "CubaLIF" and (values["current"] != -_bias(values)).any(),
        "subtractive reset: allow_subtract=True notes it in the file's metadata, "
        "which spikesim reads and other tools must be told": model.subtracts and not allow_subtract,
    }
    for feature, needed in lacks.items():
        if needed:
            raise InputError(f"{population.name!r} cannot be written as NIR, which has no {feature}")


def translate(population: Population, dtype: np.dtype[Any], dt_us: int) -> tuple[str, dict[str, Array], Array]:
    """The node's type and flat parameters, and the constant input that gives the population its bias."""
    name, values = plugins.name_of("model", type(population.model)), _values(population)
    ones = np.ones(population.size)
    if name == "IF":
        fields, current = {"r": ones}, values["bias"] * (dt_us / 1000)
    elif name == "LIF":
        gain = potential_gain(dt_us, np.rint(values["tau"] * 1000))
        fields = {"tau": values["tau"] / 1000, "r": 1 / gain, "v_leak": values["v"]}
        current = _bias(values) * gain
    else:
        w_in = np.rint(values["tau_syn"] * 1000) / dt_us
        fields = {"tau_mem": values["tau"] / 1000, "tau_syn": values["tau_syn"] / 1000, "w_in": w_in}
        fields, current = fields | {"r": ones, "v_leak": values["v"]}, _bias(values) / w_in
    if (values["threshold"] >= UNREACHABLE).all():
        return next(readout for readout, model in READOUTS.items() if model == name), fields, current
    # We fire on v >= threshold, which is v > the next number down.
    threshold = np.nextafter(values["threshold"].astype(dtype), -np.inf)
    return name, fields | {"v_threshold": threshold, "v_reset": values["reset"]}, current


def node(kind: str, fields: dict[str, Array], shape: Shape, metadata: dict[str, Any]) -> Any:
    shaped = {name: np.array(values).reshape(shape) for name, values in fields.items()}
    return getattr(files.library(), kind)(**shaped, metadata=metadata)


def _values(population: Population) -> dict[str, Array]:
    """Each parameter and the start of each variable, for every neuron."""
    values = population.model.constants()
    for name, variable in population.model.state.items():
        start = values[variable.initial] if isinstance(variable.initial, str) else variable.initial
        values[name] = population.initial.get(name, start)
    return {
        name: np.broadcast_to(population.per_neuron(value, name).astype(np.float64), population.size)
        for name, value in values.items()
    }


def _bias(values: dict[str, Array]) -> Array:
    """A NIR neuron starts at its leak potential, so that is our initial one, and the bias makes up the rest."""
    bias: Array = values["bias"] + (values["rest"] - values["v"])
    return bias
