"""What `evaluate` and the candidates can be seen to use, found by following names. None of it is called."""

import dis
import inspect
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from datetime import date, timedelta
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

SCALARS = (type(None), str, bytes, Number, np.generic, Enum, PurePath, range, date, timedelta)
COLLECTIONS = (list, tuple, set, frozenset, deque)
# A container with more members is taken as a whole.
WIDEST = 50
_DEEPEST = 12


class Reach:
    """The user's own code is followed through every name that it reads. Of a library's object, only settings count.

    Attributes
    ----------
    values : everything that was found, by a path such as "evaluate.ask.MODEL".
    """

    def __init__(self, evaluate: Callable[..., Any], candidates: Sequence[Any]) -> None:
        self._home = package_of(evaluate.func if isinstance(evaluate, partial) else evaluate)
        self.values: dict[str, Any] = {}
        waiting = deque([("evaluate", evaluate, 0)])
        waiting.extend((f"candidates.{j}", each, 0) for j, each in enumerate(candidates) if not is_plain(each))
        followed = set()
        while waiting:
            path, value, depth = waiting.popleft()
            self.values[path] = value
            if depth < _DEEPEST and id(value) not in followed:
                followed.add(id(value))
                waiting.extend((f"{path}.{name}", member, depth + 1) for name, member in self._members(value).items())

    def is_own(self, value: Any) -> bool:
        """Whether it is defined by the user: in the package of `evaluate`, or in none that is installed."""
        package = package_of(value)
        if package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package == self._home or not {"site-packages", "dist-packages"} & set(Path(file).parts)

    def _members(self, value: Any) -> dict[str, Any]:
        if isinstance(value, (*SCALARS, ModuleType, set, frozenset)):
            return {}
        if isinstance(value, dict | list | tuple | deque):
            return _items(value)
        if isinstance(value, FunctionType):
            return _bound_names(value) | (self._global_names(value) if self.is_own(value) else {})
        if inspect.ismethod(value):
            return {"__func__": value.__func__, "__self__": value.__self__}
        if isinstance(value, partial):
            return {"func": value.func, "args": value.args, "keywords": value.keywords}
        if isinstance(value, staticmethod | classmethod):
            return {"__func__": value.__func__}
        if isinstance(value, property):
            return {"fget": value.fget}
        if isinstance(value, ContextVar):
            return _current_value(value)
        if isinstance(value, type):
            return self._class_members(value)
        return self.object_members(value)

    def _global_names(self, function: FunctionType) -> dict[str, Any]:
        steps = list(instructions(function.__code__))
        loaded = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
        found = {name: function.__globals__[name] for name in loaded if name in function.__globals__}
        mentioned = [step.argval for step in steps if step.opcode in dis.hasname]
        for name, value in (found | _bound_names(function)).items():
            found |= self._module_names(name, value, mentioned)
        if "environ" in mentioned or "getenv" in mentioned:
            texts = [step.argval for step in steps if step.opcode in dis.hasconst and isinstance(step.argval, str)]
            found |= {f"environ.{text}": os.environ.get(text) for text in texts if text.isidentifier()}
        return found

    def _module_names(self, path: str, module: Any, mentioned: list[str]) -> dict[str, Any]:
        """What code such as `settings.MODEL` reads of the user's own module."""
        found: dict[str, Any] = {}
        if isinstance(module, ModuleType) and self.is_own(module):
            for name in sorted(vars(module).keys() & set(mentioned)):
                found[f"{path}.{name}"] = vars(module)[name]
                # Each name is used once on a path, since modules may import one another.
                others = [other for other in mentioned if other != name]
                found |= self._module_names(f"{path}.{name}", vars(module)[name], others)
        return found

    def _class_members(self, kind: type) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for base in filter(self.is_own, reversed(kind.__mro__)):
            for name, member in vars(base).items():
                if isinstance(member, FunctionType) or not name.startswith("__"):
                    found[name] = member
        return found

    def object_members(self, value: Any) -> dict[str, Any]:
        """The attributes of an object that count."""
        if self.is_own(value):
            return attributes(value) | {"__class__": type(value)}
        # A library's object also holds connections and the like, which differ in every process.
        return {
            name: member
            for name, member in attributes(value).items()
            if self.is_own(member) or (is_plain(member) and not name.startswith("_"))
        }


def package_of(value: Any) -> str:
    """The top-level package that defines a module, a function, a class, or an object's class."""
    if isinstance(value, ModuleType):
        module = value.__name__
    elif isinstance(value, FunctionType):
        module = value.__globals__.get("__name__", "")  # A decorator may have overwritten __module__.
    elif inspect.ismethod(value):
        return package_of(value.__func__)
    else:
        module = (value if isinstance(value, type) else type(value)).__module__
    return str(module).partition(".")[0]


def is_plain(value: Any, depth: int = 4) -> bool:
    """Whether it is a number, a text, an array or the like, or a container of those."""
    if isinstance(value, (dict, *COLLECTIONS)):
        members = list(value.values() if isinstance(value, dict) else value)
        return depth > 0 and all(is_plain(member, depth - 1) for member in members)
    return isinstance(value, (*SCALARS, np.ndarray))


def attributes(value: Any) -> dict[str, Any]:
    found = dict(getattr(value, "__dict__", {}))
    for base in type(value).__mro__:
        if "__slots__" in vars(base):
            slots = [name for name, member in vars(base).items() if inspect.ismemberdescriptor(member)]
            found |= {name: getattr(value, name, None) for name in slots}
    return found


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of a function, and of the functions and comprehensions within it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


def _items(container: Any) -> dict[str, Any]:
    """Named settings are taken one by one, so that a counter among them does not hide the others."""
    if len(container) > WIDEST:
        return {}
    has_names = isinstance(container, dict) and all(isinstance(key, str) for key in list(container))
    if not has_names and is_plain(container):
        return {}
    pairs = container.items() if isinstance(container, dict) else enumerate(container)
    return {str(key): member for key, member in list(pairs)}


def _bound_names(function: FunctionType) -> dict[str, Any]:
    """The defaults, the attributes, and the variables of the enclosing functions."""
    found = {"__defaults__": function.__defaults__, **(function.__kwdefaults__ or {}), **vars(function)}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has not been assigned yet.
            found[name] = cell.cell_contents
    return found


def _current_value(variable: ContextVar[Any]) -> dict[str, Any]:
    try:
        return {"value": variable.get()}
    except LookupError:
        return {"value": None}
