"""Small tools for tensors, and for inputs that are tuples, lists or dicts of them."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from riskcert.errors import InputError


def is_text(value: Any) -> bool:
    """Whether this is a field of a batch with a string for each row."""
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(item, str | bytes) for item in value)


def map_tensors(function: Callable[[Tensor], Any], value: Any, on_text: Callable[[Any], Any] | None = None) -> Any:
    if isinstance(value, Tensor):
        return function(value)
    if on_text and is_text(value):
        return on_text(value)
    if isinstance(value, Mapping):
        return {key: map_tensors(function, item, on_text) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [map_tensors(function, item, on_text) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def tensors_in(value: Any) -> list[Tensor]:
    found: list[Tensor] = []
    map_tensors(found.append, value)
    return found


def has_text(value: Any) -> bool:
    found: list[Any] = []
    map_tensors(id, value, found.append)
    return bool(found)


def count_rows(inputs: Any) -> int:
    tensors = tensors_in(inputs)
    if not tensors:
        raise InputError(f"The input is a {type(inputs).__name__} without tensors. Convert it with torch.as_tensor.")
    return len(tensors[0])


def copy_rows(inputs: Any, start: int = 0, stop: int | None = None) -> Any:
    """A copy, because a module may overwrite its input."""
    return map_tensors(lambda tensor: tensor[start:stop].clone(), inputs, lambda text: text[start:stop])


def move(value: Any, device: torch.device) -> Any:
    return map_tensors(lambda tensor: tensor.to(device), value)


def exact(tensor: Tensor) -> Tensor:
    """The tensor in float64, on the CPU since not every device has that type."""
    return tensor.detach().cpu().double()


def digest(tensors: Iterable[Tensor]) -> str:
    """A SHA-256 of types, shapes and values, the same on every device."""
    hasher = hashlib.sha256()
    for tensor in tensors:
        hasher.update(f"{tensor.dtype}{tuple(tensor.shape)}".encode())
        hasher.update(
            tensor.detach().cpu().to_dense().resolve_conj().flatten().contiguous().view(torch.uint8).numpy().data
        )
    return hasher.hexdigest()
