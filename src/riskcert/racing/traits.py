"""Hashes of the code and the plain values that `evaluate` uses, by which a journal knows it again."""

import hashlib
import json
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from types import CodeType, FunctionType, ModuleType
from typing import Any

from riskcert.racing.journal import fingerprint
from riskcert.racing.reach import COLLECTIONS, SCALARS, WIDEST, Reach, attributes, is_plain

_DEEPEST = 6
_RECENT_SECONDS = 7 * 24 * 3600
# A bare "key" or "token" may be an answer key or a stop token.
_CREDENTIAL = re.compile(r"(api.?key|(access|api|auth|hf).?token|authorization|password|secret.?key)$", re.IGNORECASE)


def traits_of(evaluate: Callable[..., Any], candidates: Sequence[Any]) -> dict[str, str | None]:
    """A short hash for each thing that is used, by its path. Comments and line numbers are ignored.

    What an unchanged program may have anew in each run gets None: a reading of the clock, or a credential. A journal
    is shown to others, and a password could be guessed from its hash.
    """
    reach = Reach(evaluate, candidates)
    traits: dict[str, str | None] = {}
    for path, value in reach.values.items():
        is_passing = _is_clock_reading(value) or _is_credential(path, value)
        traits[path] = None if is_passing else _short_hash(_trait(value, reach))
    return traits


def _is_clock_reading(value: Any) -> bool:
    """A time that someone wrote down, such as a cut-off, is older, or has no fraction of a second."""
    if isinstance(value, datetime) and value.year in range(2000, 3000):  # Not every system can convert the others.
        value = value.timestamp()
    return isinstance(value, float) and not value.is_integer() and abs(time.time() - value) < _RECENT_SECONDS


def _is_credential(path: str, value: Any) -> bool:
    return isinstance(value, str | None) and bool(_CREDENTIAL.search(path))


def _short_hash(description: Any) -> str:
    return hashlib.sha256(ascii(description).encode()).hexdigest()[:12]


def _trait(value: Any, reach: Reach) -> Any:
    """What there is to say of a value, leaving out the members that have paths of their own."""
    if isinstance(value, FunctionType) and not reach.is_own(value):
        return value.__qualname__
    if isinstance(value, dict) and len(value) <= WIDEST and all(isinstance(key, str) for key in list(value)):
        return sorted(value)
    if isinstance(value, (dict, *COLLECTIONS)) and len(value) > WIDEST:
        with suppress(TypeError, ValueError, RecursionError):
            return json.dumps(value, sort_keys=True)  # For a large table, this is far quicker.
    if isinstance(value, (*SCALARS, FunctionType, ModuleType, type)):
        return _described(value, _DEEPEST)
    # An attribute that is added has no earlier hash to differ from, so the names count too.
    return _described(value, _DEEPEST), sorted(reach.object_members(value))


def _described(value: Any, depth: int) -> Any:
    if isinstance(value, SCALARS):
        return repr(value)
    if isinstance(value, FunctionType):
        return _described_code(value.__code__)
    if isinstance(value, CodeType):
        return _described_code(value)
    if isinstance(value, ModuleType | type):
        return value.__name__
    if isinstance(value, re.Pattern):
        return value.pattern, value.flags
    if hasattr(type(value), "__array__"):
        return fingerprint([value])
    if isinstance(value, (dict, *COLLECTIONS)) and depth:
        return _described_members(value, depth - 1)
    return type(value).__name__


def _described_members(container: Any, depth: int) -> list[str]:
    members = list(container.items() if isinstance(container, dict) else container)
    if len(members) > WIDEST:
        # The objects in a large container have no paths of their own, so their settings are described here.
        members = [_with_settings(member) for member in members]
    texts = [ascii(_described(member, depth)) for member in members]
    return sorted(texts) if isinstance(container, dict | set | frozenset) else texts


def _with_settings(member: Any) -> Any:
    if isinstance(member, tuple):
        return tuple(map(_with_settings, member))
    settings = {name: value for name, value in attributes(member).items() if name[0] != "_" and is_plain(value)}
    return (member, settings) if settings else member


def _described_code(code: CodeType) -> Any:
    constants = [_described(constant, _DEEPEST) for constant in code.co_consts]
    return code.co_code, constants, code.co_names, code.co_freevars
