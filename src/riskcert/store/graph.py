"""Walking through, and replacing parts of, the objects that a model is made of."""

import copy
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

_ATOMS = (str, bytes, int, float, np.generic, type, FunctionType, ModuleType, type(None))


def type_name(part: Any) -> str:
    return f"{type(part).__module__}.{type(part).__name__}"


def parts(root: Any) -> Iterator[Any]:
    """Every object that `root` holds, once, each after those that it holds."""
    seen: dict[int, Any] = {}  # keeps them alive, so that no id is used twice

    def visit(item: Any) -> Iterator[Any]:
        if not isinstance(item, _ATOMS) and id(item) not in seen:
            seen[id(item)] = item
            for child in _children(item):
                yield from visit(child)
            yield item

    return visit(root)


def _children(item: Any) -> Iterable[Any]:
    if isinstance(item, dict):
        return item.values()
    if isinstance(item, list | tuple | set | frozenset):
        return item
    if isinstance(item, np.ndarray):
        return np.asarray(item).flat if item.dtype == object else ()
    slots = [name for kind in type(item).__mro__ for name in vars(kind).get("__slots__", ()) if name[:2] != "__"]
    return [*getattr(item, "__dict__", {}).values(), *(getattr(item, name, None) for name in slots)]


def rebuilt(root: Any, substitute: Callable[[Any, Callable[[Any], Any]], Any]) -> Any:
    """A deep copy, in which `substitute(part, copy_of)` stands for each part for which it is not None."""
    memo: dict[int, Any] = {}
    for part in parts(root):
        if isinstance(part, np.ndarray) and not part.dtype.hasobject:
            memo[id(part)] = part
            continue
        other = substitute(part, lambda item: copy.deepcopy(item, memo))
        if other is not None:
            memo[id(part)] = other
    return copy.deepcopy(root, memo)
