"""Rules, codes and their parts from names and values, as flags and experiment files give them."""

from collections.abc import Mapping
from dataclasses import fields, replace
from datetime import timedelta
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from spikesim.errors import InputError
from spikesim.plugins.parameters import Parameters, field_types
from spikesim.plugins.registry import choose, construct, subclasses
from spikesim.units import parse_duration


def configured[Part: Parameters](
    kind: type[Part], values: Mapping[str, Any], defaults: Mapping[str, Any] | None = None
) -> Part:
    """`kind(**defaults, **values)`, where text is read by each field's type.

    A part goes by its name, as in optimiser="adam", and a dotted key sets its fields, as in "optimiser.beta1".
    """
    hints, names = field_types(kind), {field.name: field.name for field in fields(kind) if field.init}
    own, inner = dict(defaults or {}), dict[str, dict[str, Any]]()
    for key, value in values.items():
        head, _, rest = key.partition(".")
        name = choose(head, names, f"{kind.__name__} parameter")
        if rest:
            inner.setdefault(name, {})[rest] = value
        else:
            own[name] = _read(value, hints[name], f"{kind.__name__}: {name}")
    made = construct(kind, own)
    return replace(made, **{name: _changed_parts(getattr(made, name), inner[name], name) for name in inner})


def changed[Part: Parameters](part: Part, values: Mapping[str, Any]) -> Part:
    """`part` with these values in place of its own."""
    return configured(type(part), values, {f.name: getattr(part, f.name) for f in fields(part) if f.init})


def _changed_parts(parts: Any, values: Mapping[str, Any], name: str) -> Any:
    if isinstance(parts, Parameters):
        return changed(parts, values)
    if not isinstance(parts, tuple | list) or not parts:
        raise InputError(f"{name}.{next(iter(values))} sets a part that is not there: first choose {name} by name")
    result = list(parts)
    owners = {field.name: place for place, part in enumerate(parts) for field in fields(part)}
    for key, value in values.items():
        place = choose(key, owners, f"parameter of the {name}")
        result[place] = changed(result[place], {key: value})
    return tuple(result)


def _read(value: Any, kinds: tuple[Any, ...], name: str) -> Any:
    """Text, as the first of the types that its field allows."""
    kind = kinds[0]
    if get_origin(kind) is tuple and isinstance(value, str | list | tuple):
        items = [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value
        return tuple(_read(item, get_args(kind), name) for item in items)
    if isinstance(value, str) and value.lower() == "none" and NoneType in kinds:
        return None
    if not isinstance(value, str) or kind is str or get_origin(kind) is Literal:
        return value
    if kind is timedelta:
        return parse_duration(value)
    if isinstance(kind, type) and issubclass(kind, Parameters):
        table = {(part.__name__.removesuffix(kind.__name__) or part.__name__): part for part in subclasses(kind)}
        return construct(choose(value, table, kind.__name__.lower()), {})
    from pydantic import TypeAdapter, ValidationError  # slow to import

    try:
        return TypeAdapter(kind if kind in (bool, int) else float).validate_python(value)
    except ValidationError:
        wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
        raise InputError(f"{name} must be {wanted}, got {value!r}") from None
