"""Refusing to call `evaluate` where it would miss a setting of its caller's, and so might use another model."""

import dis
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from itertools import chain
from types import FunctionType, ModuleType
from typing import Any

from riskcert.errors import InputError
from riskcert.racing.reach import Reach, instructions, is_plain, package_of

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
    assigned = _assigned_by_calls(reached)
    for path, value in reached.items():
        lost = sorted(_only_in_this_thread(value) - assigned) if isinstance(value, threading.local) else []
        if lost:
            raise InputError(
                f"{path}.{lost[0]} is set only in this thread, but with n_jobs, a timeout or async def the calls run "
                "in others. Set it within evaluate, or keep it in a contextvars.ContextVar, which they do get."
            )


def _assigned_by_calls(reached: Mapping[str, Any]) -> set[str]:
    """The attributes that a call may assign. A method that it never names, such as `use_model`, is for its caller."""
    functions = {path: value for path, value in reached.items() if isinstance(value, FunctionType)}
    steps = {path: list(instructions(function.__code__)) for path, function in functions.items()}
    named = {step.argval for step in chain(*steps.values()) if step.opcode in dis.hasname} | {"__call__", "__enter__"}
    assigned = set()
    for path, function in functions.items():
        owner = function.__qualname__.rpartition(".")[0]
        is_method = owner and not owner.endswith("<locals>")
        is_bound = path.endswith(".__func__")
        if not is_method or is_bound or function.__name__ in named:
            assigned |= {step.argval for step in steps[path] if step.opname == "STORE_ATTR"}
    return assigned


def _only_in_this_thread(local: threading.local) -> set[str]:
    """The attributes that a new thread would lack, or for which it would have another plain value."""
    with ThreadPoolExecutor(1) as pool:
        elsewhere = pool.submit(vars, local).result()
    changed = {
        name for name, value in vars(local).items() if is_plain(value) and repr(value) != repr(elsewhere.get(name))
    }
    return changed | (vars(local).keys() - elsewhere.keys())
