"""Works out which columns of a table hold time, x, y and polarity, and in what unit."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from spikesim.data.events import MAX_SIDE
from spikesim.errors import FormatError
from spikesim.io.recordings.options import GIVE_COLUMNS, GIVE_TIME_UNIT, Options
from spikesim.support.checks import Array

Roles = tuple[str, ...]  # for each column t, x, y, p, or _ if it is not read

UNIT_WORDS = {
    "us": r"[uµμ]s|[uµμ]secs?|micros|micro ?seconds?",
    "ms": r"ms|msecs?|millis|milli ?seconds?",
    "ns": r"ns|nsecs?|nanos|nano ?seconds?",
    "s": r"s|secs?|seconds?",
}
_TIME = r"(?:time ?stamps?|times?|ts|t)"
_PLACE = r"(?:px|pixel|pos|position|addr|address|coord|coordinate)s?"
_NAMES = {
    "t": rf"{_TIME}(?: .*|{'|'.join(UNIT_WORDS.values())})?",
    "x": rf"(?:{_PLACE} ?)?xs?(?: ?{_PLACE}| \d+)?|col|column",
    "y": rf"(?:{_PLACE} ?)?ys?(?: ?{_PLACE}| \d+)?|row",
    "p": r"(?:ps?|pols?|polarity|polarities|on|sign)(?: .*)?",
}
# Where columns have no names, only these orders are recognised: values cannot tell x from y.
_USUAL_ORDERS = ("txyp", "xypt", "xytp", "txy", "xyt")


@lru_cache(256)  # a folder's files name their columns alike
def _words(name: str) -> str:
    return re.sub(r"^events? ", "", " ".join(re.findall(r"[^\W_]+", name.lower())))


@lru_cache(256)
def role_of(name: str) -> str:
    words = _words(name)
    return next((role for role, pattern in _NAMES.items() if re.fullmatch(pattern, words)), "_")


def names_events(names: Sequence[str]) -> bool:
    return {"t", "x", "y"} <= set(map(role_of, names))


def unit_named(text: str) -> str | None:
    """The unit that `text` spells, such as "ms" for "(milliseconds)"."""
    words = _words(text).removeprefix("in ")
    return next((unit for unit, pattern in UNIT_WORDS.items() if re.fullmatch(pattern, words)), None)


def unit_of(names: Sequence[str] | None, roles: Roles, given: str | None) -> str | None:
    """The unit of the times: as given, or else in their column's name, such as `t_us` or `Time (ms)`."""
    name = names[roles.index("t")] if names else ""
    stem = re.match(_TIME, words := _words(name))
    if given or not stem or not (rest := words[stem.end() :].strip()):
        return given
    if (unit := unit_named(rest)) is None:
        raise FormatError(f"the unit of its column {name!r} is not clear: {GIVE_TIME_UNIT}")
    return unit


def given_unit(names: Sequence[str] | None, roles: Roles, options: Options) -> str | None:
    """The unit that the options ask for, unless they leave it to a column that names its own."""
    with suppress(FormatError):
        if options.where_needed and unit_of(names, roles, None):
            return None
    return options.time_unit


def find_roles(names: Sequence[str] | None, sample: Sequence[Array], options: Options, usual: str | None) -> Roles:
    if options.columns is None or (options.where_needed and names and names_events(names)):
        return _roles_by_name(names, sample) if names else _roles_by_value(sample, usual)
    if len(options.columns) != len(sample):
        listed = f" ({', '.join(map(repr, names))})" if names else ""
        raise FormatError(f"it has {len(sample)} columns{listed}, not {len(options.columns)}: {GIVE_COLUMNS}")
    return options.columns


def _roles_by_name(names: Sequence[str], sample: Sequence[Array]) -> Roles:
    roles = tuple(map(role_of, names))
    if {"x", "y"} <= set(map(_words, names)):  # beside x and y, "row" is a row number
        roles = tuple("_" if _words(name) == "row" else role for name, role in zip(names, roles, strict=True))
    listed = ", ".join(map(repr, names))
    if not names_events(names) or any(roles.count(role) > 1 for role in "txyp"):
        raise FormatError(f"its columns ({listed}) do not name t, x and y once each: {GIVE_COLUMNS}")
    if "p" not in roles:
        for name, role, values in zip(names, roles, sample, strict=True):
            if role == "_" and name and len(values) and _could_be("p", values):
                raise FormatError(f"among its columns ({listed}), {name!r} may be the polarity: {GIVE_COLUMNS}")
    return roles


def _roles_by_value(sample: Sequence[Array], usual: str | None) -> Roles:
    """The one usual order that the first rows fit. `usual`, the format's own order, settles a tie."""
    fitting = [
        order
        for order in _USUAL_ORDERS
        if len(order) == len(sample) and all(map(_could_be, order, sample, strict=False))
    ]
    if usual is not None and (usual in fitting or (not fitting and _could_be("t", sample[usual.index("t")]))):
        return tuple(usual)
    if len(fitting) != 1:
        raise FormatError(f"its {len(sample)} columns have no names, and their values leave doubt: {GIVE_COLUMNS}")
    return tuple(fitting[0])


def _could_be(role: str, values: Array) -> bool:
    if not len(values):
        return True
    if role == "t":
        # Times mostly rise, while a coordinate falls about as often as it rises.
        rises, falls = np.count_nonzero(values[1:] > values[:-1]), np.count_nonzero(values[1:] < values[:-1])
        return bool(4 * falls <= rises)
    numbers = signed_polarity(values) if role == "p" else values.astype(np.float64)
    low, high = (-1, 1) if role == "p" else (0, MAX_SIDE - 1)
    strays = np.count_nonzero(np.floor(numbers).clip(low, high) != numbers)
    # A "coordinate" that is 0 or 1 for many events on end is a polarity out of its usual place.
    return bool(strays <= len(values) // 100 + (len(values) >= 16)) and (
        role == "p" or len(values) < 16 or not _could_be("p", values)
    )


def signed_polarity(values: Array) -> Array:
    """As floats, with -1 restored where it has been through an unsigned type."""
    numbers: Array = values.astype(np.float64)
    for width in (8, 16, 32, 64):
        numbers[numbers == float(2**width - 1)] = -1
    return numbers
