"""Safetensors files: tensors, and a JSON header that says what they are. Reading one runs no code."""

import json
import os
from collections.abc import Mapping
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from riskcert.certificate.record import checksum
from riskcert.errors import InputError
from riskcert.store.atomic import PathLike, replacing
from riskcert.torch._modules import state_digest, state_of
from riskcert.torch._reuse import learnt_from, mark

_VERSION = 1


def write(path: PathLike, kind: str, module: nn.Module, details: Mapping[str, Any]) -> None:
    names = {name for name, _ in module.named_parameters(remove_duplicate=False)}
    names |= {name for name, _ in module.named_buffers(remove_duplicate=False)}
    others = sorted(module.state_dict().keys() - names)
    if others:
        raise InputError(f"{others[0]!r} is neither a parameter nor a buffer, so it cannot be saved. Make it one.")
    header = {**details, "kind": kind, "version": _VERSION, "layers": _layers(module), "sha256": state_digest(module)}
    header["learnt_from"] = {name: learnt_from(part) for name, part in module.named_modules() if learnt_from(part)}
    tensors = {name: _storable(tensor).cpu().contiguous().clone() for name, tensor in state_of(module).items()}
    with replacing(path) as draft:
        draft.write_bytes(save(tensors, {"riskcert": json.dumps({**header, "checksum": checksum(header)})}))


class SavedFile:
    def __init__(self, path: PathLike, kind: str) -> None:
        self.path = os.fspath(path)
        try:
            with safe_open(self.path, "pt") as file:
                self.header = json.loads((file.metadata() or {}).get("riskcert", "null"))
                self.tensors: dict[str, Tensor] = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(f"Cannot read {self.path}: {error}. Give a file that {kind}.save wrote.") from None
        if not isinstance(self.header, dict) or self.header.get("kind") != kind:
            raise InputError(f"{self.path} does not hold a {kind}. Give a file that {kind}.save wrote.")
        version = self.header.get("version")
        if version != _VERSION:
            raise InputError(f"{self.path} has format version {version!r}; this riskcert reads {_VERSION}. Upgrade it.")
        if self.header.get("checksum") != checksum(self.header):
            raise self.damaged()

    def damaged(self) -> InputError:
        return InputError(f"{self.path} was changed or damaged after it was saved. Use the original file.")

    @torch.no_grad()
    def fill(self, module: nn.Module, prefix: str = "") -> None:
        """Copy in the tensors whose names start with `prefix`."""
        saved = {name.removeprefix(prefix): value for name, value in self.tensors.items() if name.startswith(prefix)}
        state = state_of(module)
        for name in sorted(saved.keys() | state.keys()):
            own = state.get(name)
            if own is not None and name in saved and not saved[name].is_complex():
                own = _storable(own)
            theirs, ours = _outline(saved.get(name)), _outline(own)
            if theirs != ours:
                raise self._mismatch(f"{name!r} is {theirs} in the file and {ours} in the module")
            assert own is not None
            if state[name].layout == torch.strided:
                own.copy_(saved[name])
            elif not torch.equal(own.cpu(), saved[name]):  # a dense copy cannot say which zeros were entries
                raise self._mismatch(f"the sparse {name!r} has other values in the file")

    def confirm(self, module: nn.Module) -> None:
        """Check that `module`, once rebuilt, is what was saved, and remind it of the data that it has seen."""
        saved, found = self.header["layers"], _layers(module)
        for name in sorted(saved.keys() | found.keys()):
            if saved.get(name) != found.get(name):
                raise self._mismatch(f"{name!r} is {saved.get(name)} in the file and {found.get(name)} in the module")
        if state_digest(module) != self.header["sha256"]:
            raise self.damaged()
        for name, fingerprints in self.header["learnt_from"].items():
            mark(module.get_submodule(name), fingerprints)

    def _mismatch(self, difference: str) -> InputError:
        return InputError(f"{self.path} does not fit: {difference}. Pass a module built like the one that was saved.")


def _storable(tensor: Tensor) -> Tensor:
    """Dense and real, as safetensors needs. Of a tensor that was dense, it is a view."""
    dense = tensor.detach().to_dense()
    return torch.view_as_real(dense.resolve_conj()) if dense.is_complex() else dense


def _layers(module: nn.Module) -> dict[str, str]:
    return {name: type(part).__name__ for name, part in module.named_modules()}


def _outline(tensor: Tensor | None) -> str:
    return "absent" if tensor is None else f"{tensor.dtype} of shape {tuple(tensor.shape)}"
