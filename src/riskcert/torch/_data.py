"""Datasets, and their one split into prior rows and certifying rows."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset, TensorDataset, default_collate

from riskcert.certificate import wording
from riskcert.checks import Floats, Indices
from riskcert.data import split as samples
from riskcert.data.seeds import RandomState
from riskcert.errors import InputError
from riskcert.torch._sorting import are_sorted, sort_keys, sorted_rows_refusal
from riskcert.torch._tensors import digest, is_text, move, tensors_in

Batch = tuple[Any, Tensor]

_TARGET_FIELDS = ("labels", "label")
_DEFAULT_SEED = 0
# A dataset may read each row from a file, so a new split looks at no more targets than this.
_MOST_ROWS_SAMPLED = 2048
_ROWS_READ_AT_ONCE = 256  # The hashes in stored certificates depend on it.
_CPU = torch.device("cpu")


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


class _Reading(NamedTuple):
    """What one pass over the certifying rows tells."""

    sha256: str
    sort_keys: Floats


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
        drawn at random, and keep it. The seed 0 is refused where their order follows their targets.

    Attributes
    ----------
    prior_rows : a dataset of the only rows on which the module may be trained, tuned or normalised. ``prior_rows[:]``
        stacks them into inputs and targets.
    n_examples : how many rows, or groups, certify.
    """

    def __init__(
        self, data: Any, *, prior_fraction: float, groups: Any = None, random_state: RandomState = _DEFAULT_SEED
    ) -> None:
        self._draw(data, prior_fraction, groups, random_state)
        self._refuse_sorted_rows()

    def _draw(self, data: Any, prior_fraction: float, groups: Any, random_state: RandomState) -> None:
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
        # What was stored must open and verify even if its rows are sorted, which the constructor may refuse.
        split = cls.__new__(cls)
        split._draw(data, plan["prior_fraction"], groups, plan["seed"])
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
    def _holds_out_default_positions(self) -> bool:
        return self._plan.seed == _DEFAULT_SEED and len(self.prior_rows) > 0

    def _refuse_sorted_rows(self) -> None:
        """The check to make before training. It takes no pass over the data."""
        if self._holds_out_default_positions and self._looks_sorted:
            raise sorted_rows_refusal()

    def _refuse_sorted_certifying_rows(self) -> None:
        """The check to make before certifying. It also sees the certifying rows that a sample has left out."""
        self._refuse_sorted_rows()
        if not self._holds_out_default_positions or len(self._rows_in_sight) == len(self._certifying._data):
            return
        if are_sorted(self._plan.certifying_rows, self._reading.sort_keys, self._plan.group_codes):
            raise sorted_rows_refusal()

    @property
    def _rows_in_sight(self) -> Indices:
        """All rows if their targets are in memory, and otherwise a sample that is spread evenly over them."""
        data = self._certifying._data
        if len(data) <= _MOST_ROWS_SAMPLED or _targets_in_memory(data) is not None:
            return np.arange(len(data))
        return np.linspace(0, len(data) - 1, _MOST_ROWS_SAMPLED).astype(np.intp)

    @cached_property
    def _looks_sorted(self) -> bool:
        rows = self._rows_in_sight
        keys = [sort_keys(targets) for targets in _target_batches(self._certifying._data, rows)]
        return are_sorted(rows, np.concatenate(keys), self._plan.group_codes)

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
    def _reading(self) -> _Reading:
        keys = []

        def tensors() -> Iterator[Tensor]:
            for inputs, targets in self._certifying.batches(_ROWS_READ_AT_ONCE, _CPU):
                keys.append(sort_keys(targets))
                yield from tensors_in((inputs, targets))
            if self._plan.group_codes is not None:
                yield torch.from_numpy(self._plan.group_codes)

        sha256 = digest(tensors())
        return _Reading(sha256, np.concatenate(keys))

    @property
    def _evidence(self) -> dict[str, Any]:
        return {"split": self._plan.evidence, "certifying_rows_sha256": self._reading.sha256}


def _targets_in_memory(data: Any) -> Tensor | None:
    if isinstance(data, _Fields):
        return data._targets
    return data.tensors[1] if type(data) is TensorDataset else None


def _target_batches(data: Any, rows: Indices) -> Iterator[Tensor]:
    in_memory = _targets_in_memory(data)
    if in_memory is None:
        for _, targets in Rows(data, rows).batches(_ROWS_READ_AT_ONCE, _CPU):
            yield targets
    else:
        for numbers in torch.from_numpy(rows).split(_ROWS_READ_AT_ONCE):
            yield in_memory[numbers]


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
