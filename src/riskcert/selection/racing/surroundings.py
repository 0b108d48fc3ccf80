"""Refusing to call `evaluate` where it would miss a setting of its caller's, and so might use another model."""

import sys
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from types import FunctionType, ModuleType
from typing import Any

from riskcert.errors import InputError
from riskcert.selection.racing.reach import Reach, instructions, package_of

# Their variables say how to print and to round, and choose no model.
_HARMLESS = {"numpy", *sys.stdlib_module_names}


def refuse_lost_context(evaluate: Callable[..., Any], candidates: Sequence[Any]) -> None:
    """A context variable cannot be sent to another process, which would use its default."""
    reached = list(Reach(evaluate, candidates).values.values())
    # A library reads its variables deep within itself, so all those of a package that is used count.
    packages = set(map(package_of, reached)) - _HARMLESS
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and package_of(module) in packages:
            reached.extend(vars(module).values())
    context = copy_context()
    for value in reached:
        if type(value) is ContextVar and value in context:
            raise InputError(
                f"The context variable {value.name!r} is set here, but joblib's worker processes would use its "
                "default. Set it within evaluate and not around the race; or use threads, which get this context, by "
                "leaving out joblib.parallel_config."
            )


def refuse_lost_thread_locals(evaluate: Callable[..., Any], candidates: Sequence[Any]) -> None:
    """A thread-local value that `evaluate` sets itself, such as a session for each thread, is no setting."""
    reached = Reach(evaluate, candidates).values
    assigned = set()
    for value in reached.values():
        if isinstance(value, FunctionType):
            assigned |= {step.argval for step in instructions(value.__code__) if step.opname == "STORE_ATTR"}
    for path, value in reached.items():
        lost = sorted(vars(value).keys() - assigned) if isinstance(value, threading.local) else []
        if lost:
            raise InputError(
                f"{path}.{lost[0]} is set only in this thread, but with n_jobs, a timeout or async def the calls run "
                "in others. Set it within evaluate, or keep it in a contextvars.ContextVar, which they do get."
            )
