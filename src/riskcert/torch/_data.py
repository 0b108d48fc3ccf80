"""Datasets, and their one split into prior rows and certifying rows."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset, TensorDataset, default_collate

from riskcert.certificate import wording
from riskcert.checks import Indices
from riskcert.data import split as samples
from riskcert.data.seeds import RandomState
from riskcert.errors import InputError
from riskcert.torch._tensors import digest, is_text, move, tensors_in

Batch = tuple[Any, Tensor]

_TARGET_FIELDS = ("labels", "label")


class _Fields(Dataset[Any]):
    """Named inputs, such as a tokenizer's output, and their targets."""

    def __init__(self, inputs: Mapping[str, Any], targets: Any) -> None:
        self._targets = _as_tensor(targets, "targets")
        self._inputs = {k: v if is_text(v) else _as_tensor(v, f"values of {k!r}") for k, v in inputs.items()}
        for name, values in self._inputs.items():
            _check_aligned(np.shape(values), self._targets, f"values of {name!r}")

    def __len__(self) -> int:
        return len(self._targets)

    def __getitem__(self, row: int) -> Any:
        return {name: values[row] for name, values in self._inputs.items()}, self._targets[row]


class Rows(Dataset[Any]):
    """Some rows of a dataset. Unlike a Subset, it does not offer the whole as an attribute to train on by mistake."""

    def __init__(self, data: Any, numbers: Indices) -> None:
        self._data, self._numbers = data, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, position: int | slice) -> Any:
        if isinstance(position, slice):
            return self.fetch(np.arange(len(self))[position])
        return self._data[int(self._numbers[position])]

    def fetch(self, positions: Indices) -> Batch:
        numbers = self._numbers[positions]
        if type(self._data) is TensorDataset:
            batch = [tensor[torch.from_numpy(numbers)] for tensor in self._data.tensors]
        else:
            items = [_as_pair(self._data[int(number)]) for number in numbers]
            try:
                batch = default_collate(items)
            except (RuntimeError, TypeError) as error:
                raise InputError(
                    f"The dataset's rows cannot be stacked ({error}). Return tensors, padded or resized to one shape."
                ) from None
        if not (isinstance(batch, list | tuple) and len(batch) == 2 and isinstance(batch[1], Tensor)):
            raise InputError(
                "Each row of the dataset must be a pair (input, target), or a dict with 'labels', with a numeric "
                "target. If the module needs several tensors, make the input a tuple or a dict of them."
            )
        if not tensors_in(batch[0]):
            raise InputError("The dataset's inputs hold no tensor. Tokenise or convert them in the dataset.")
        return batch[0], batch[1]

    def batches(self, size: int, device: torch.device, positions: Indices | None = None) -> Iterator[Batch]:
        positions = np.arange(len(self)) if positions is None else positions
        for start in range(0, len(positions), size):
            yield move(self.fetch(positions[start : start + size]), device)


class Split:
    """A random split of the data into rows that may train the prior, and rows that certify.

    Make it before any training. Every certificate takes its rows, and its count of them, from here.

    Parameters
    ----------
    data : a pair (inputs, targets) of tensors or arrays; or a map-style dataset, without random augmentation, of pairs
        (input, target) or of dicts with the target under "labels" or "label". An input is a tensor, a tuple or dict of
        tensors, or a tokenizer's output. NumPy floats are converted to torch's default type.
    prior_fraction : the share of the rows, or groups, that train and tune and so do not certify. Use 0 if the module
        has seen none of these data: it is freshly initialised, or was pretrained on other data.
    groups : labels of rows that are not independent, such as the images of one patient. Whole groups are split, and the
        certificates are about the mean loss of a new group.
    random_state : the default is 0, not None as elsewhere: if a second run split the rows anew, a module trained in the
        first would be certified on its own training rows. If the rows are sorted, as by class, give a seed that was
        drawn at random, and keep it.

    Attributes
    ----------
    prior_rows : a dataset of the only rows on which the module may be trained, tuned or normalised. ``prior_rows[:]``
        stacks them into inputs and targets.
    n_examples : how many rows, or groups, certify.
    """

    def __init__(self, data: Any, *, prior_fraction: float, groups: Any = None, random_state: RandomState = 0) -> None:
        data = _as_dataset(data)
        self._plan = samples.Split.draw(
            len(data), prior_fraction=prior_fraction, groups=groups, random_state=random_state
        )
        self.prior_rows = Rows(data, self._plan.prior_rows)
        self.n_examples = self._plan.n
        self._certifying = Rows(data, self._plan.certifying_rows)
        self._issued: dict[Hashable, set[Hashable]] = {}
        if digest(tensors_in(self._first_rows())) != digest(tensors_in(self._first_rows())):
            raise InputError(
                "The dataset gave different values when the same rows were read twice, so a certificate would not be "
                "about real examples. Remove its random transforms, and augment inside the loop that trains the prior."
            )

    def __repr__(self) -> str:
        return f"Split({len(self.prior_rows):,} prior rows, {len(self._certifying):,} certifying rows)"

    @classmethod
    def _redrawn(cls, evidence: Mapping[str, Any], data: Any, groups: Any) -> "Split":
        """The split that `evidence` records, if these are the same data."""
        plan = evidence["split"]
        split = cls(data, prior_fraction=plan["prior_fraction"], groups=groups, random_state=plan["seed"])
        if any(evidence[key] != value for key, value in split._evidence.items()):
            raise InputError(
                "These are not the rows that were split, so the prior may have seen some that would now certify. "
                "Pass the same data and groups, in the same order."
            )
        return split

    def _first_rows(self, count: int = 16) -> Batch:
        return self._certifying.fetch(np.arange(count) % len(self._certifying))

    def _evenly_by_unit(self, each: int, rng: np.random.Generator) -> Indices:
        """`each` positions for every unit: the row itself, or independent uniform picks from the group."""
        groups = self._plan.certifying_groups
        if groups is None:
            return np.tile(np.arange(self.n_examples), each)
        order = np.argsort(groups, kind="stable")
        _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
        return order[starts + rng.integers(sizes, size=(each, len(sizes)))].ravel()

    @property
    def _order_assumptions(self) -> tuple[str, ...]:
        """A constant seed holds out the same positions of every dataset, which in sorted rows are no random sample."""
        return (wording.UNSORTED_OR_RANDOM_SEED,) if len(self.prior_rows) else ()

    @cached_property
    def _fingerprint(self) -> str:
        """Recognises the dataset, however it is split, by a few rows spread over it."""
        data = self._certifying._data
        numbers = np.linspace(0, len(data) - 1, 64).astype(np.intp)
        return digest([torch.from_numpy(numbers), *tensors_in(Rows(data, numbers)[:])])

    @cached_property
    def _evidence(self) -> dict[str, Any]:
        batches = self._certifying.batches(256, torch.device("cpu"))
        values = (tensor for batch in batches for tensor in tensors_in(batch))
        groups = [] if self._plan.group_codes is None else [torch.from_numpy(self._plan.group_codes)]
        return {"split": self._plan.evidence, "certifying_rows_sha256": digest(chain(values, groups))}


def check_split(split: object) -> Split:
    if not isinstance(split, Split):
        raise InputError(
            f"split is a {type(split).__name__}; it must be a riskcert.torch.Split, which keeps training rows from "
            "being counted. If the module has seen none of these data, pass Split(data, prior_fraction=0)."
        )
    return split


def _as_dataset(data: Any) -> Any:
    if isinstance(data, Mapping) and any(name in data for name in _TARGET_FIELDS):
        return _Fields(*_without_target(data))
    if isinstance(data, tuple | list) and len(data) == 2:
        if isinstance(data[0], Mapping) and not isinstance(data[1], Mapping):
            return _Fields(*data)
        if hasattr(data[0], "shape"):
            inputs, targets = map(_as_tensor, data, ("inputs", "targets"))
            _check_aligned(inputs.shape, targets, "inputs")
            return TensorDataset(inputs, targets)
    indexable = hasattr(data, "__len__") and hasattr(data, "__getitem__")
    if not indexable or hasattr(data, "columns") or isinstance(data, IterableDataset | Tensor | np.ndarray | Mapping):
        raise InputError(
            f"data is a {type(data).__name__}; it must be a map-style Dataset or a pair (inputs, targets), so that its "
            "rows can be split. For a DataLoader, pass its .dataset."
        )
    return data


def _check_aligned(shape: tuple[int, ...], targets: Tensor, name: str) -> None:
    if not shape or not targets.ndim or shape[0] != len(targets):
        shapes = f"{tuple(shape)} and {tuple(targets.shape)}"
        raise InputError(f"The {name} and targets have shapes {shapes}; give one target for each row of inputs.")


def _as_pair(row: Any) -> Any:
    if not isinstance(row, Mapping) or not any(name in row for name in _TARGET_FIELDS):
        return row
    # A list of token numbers would be stacked as that many separate inputs.
    lists = {k: _as_tensor(v, f"values of {k!r}") for k, v in row.items() if isinstance(v, list) and not is_text(v)}
    return _without_target({**row, **lists})


def _without_target(fields: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    targets = next(fields[name] for name in _TARGET_FIELDS if name in fields)
    return {name: value for name, value in fields.items() if name not in _TARGET_FIELDS}, targets


def _as_tensor(values: Any, name: str) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach()
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(
            f"The {name} have rows of unequal lengths. Pad them, as a tokenizer's padding=True does."
        ) from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"The {name} have type {array.dtype}; they must be numbers. Encode any text or categories.")
    return torch.tensor(
        np.ascontiguousarray(array), dtype=torch.get_default_dtype() if array.dtype.kind == "f" else None
    )
