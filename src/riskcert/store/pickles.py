"""Lets pickle find a class under the module and name that it had in an earlier release.

This runs at start-up, so it imports a class only when a pickle asks for it.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

from riskcert.store.classes import CLASSES, RETIRED
from riskcert.store.upgrades import class_at


def earlier_names(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module that a class has left."""

    def find(name: str) -> Any:
        place = f"{module}.{name}"
        if place in RETIRED:
            return SimpleNamespace
        for stored in CLASSES.values():
            if place in stored.earlier_places:
                return class_at(stored.place)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


def earlier_places() -> list[str]:
    places = list(RETIRED)
    for stored in CLASSES.values():
        places.extend(stored.earlier_places)
    return places


class _VanishedModules:
    """Finds and loads, for Python's import system, a stand-in for each module that held such a class."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("riskcert."):
            return None
        if not any(place.startswith(f"{name}.") for place in earlier_places()):
            return None
        # Each is a package, because some held further modules.
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = earlier_names(module.__name__)


def supply_vanished_modules() -> None:
    # The finder goes last, so that it never hides a module that exists.
    sys.meta_path.append(_VanishedModules())
