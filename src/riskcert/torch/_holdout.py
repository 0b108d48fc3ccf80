"""Certificates for fixed modules, on rows that they never saw."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import nn

from riskcert.certificate import Call, total_delta
from riskcert.checks import whole
from riskcert.data.loss_table import LossTable
from riskcert.data.seeds import RandomState
from riskcert.errors import InputError
from riskcert.torch._data import Split, check_split
from riskcert.torch._losses import Loss, loss_assumption
from riskcert.torch._modules import frozen_copy
from riskcert.torch._result import CertifiedModule, certified
from riskcert.torch._reuse import check_unseen
from riskcert.torch._scoring import score

if TYPE_CHECKING:
    from riskcert.selection import Choice


def certify_holdout(
    module: nn.Module,
    split: Split,
    *,
    loss: Loss | None = None,
    confidence_level: float = 0.95,
    candidates_tried: int = 1,
    batch_size: int = 256,
    progress: bool = True,
) -> CertifiedModule:
    """Certify a module as it stands, by the test-set bound on the certifying rows (Langford 2005).

    Parameters
    ----------
    module : trained and tuned on `split.prior_rows`, or on other data, only.
    split : the `Split` whose rows certify.
    loss : ``loss(outputs, targets)`` gives a value in [0, 1] for each row. The default is the 0-1 loss, for which the
        bound is the exact binomial tail.
    confidence_level : the probability with which the bound holds.
    candidates_tried : how many modules, fixed in advance, you certify on these rows before keeping one.
    batch_size : how many rows are taken at a time.
    progress : whether to show a bar on standard error.
    """
    call, tried = Call(confidence_level), whole("candidates_tried", candidates_tried)
    call.share("the hold-out bound", 1)
    frozen = frozen_copy(module)
    check_unseen(frozen, check_split(split))
    options = {"candidates_tried": tried, "batch_size": whole("batch_size", batch_size)}
    return certified(call, frozen, split, loss, None, options, paid_for=tried, progress=progress)


def select_checkpoint(
    checkpoints: Mapping[Any, nn.Module] | Iterable[tuple[Any, nn.Module]],
    split: Split,
    *,
    loss: Loss | None = None,
    confidence_level: float = 0.95,
    prior: Any = None,
    method: str = "auto",
    inequality: str | None = None,
    baseline: Any = None,
    candidates_tried: int | None = None,
    random_state: RandomState = None,
    batch_size: int = 256,
    progress: bool = True,
) -> "Choice":
    """Choose among modules by their losses on the certifying rows, with `riskcert.select`.

    Parameters
    ----------
    checkpoints : a dict of modules by name, or an iterable of (name, module). Each was trained on `split.prior_rows`,
        or on other data, only. They are scored one at a time, so a generator may load each in turn into the same
        module.
    split, loss, batch_size, progress : as in `certify_holdout`.
    confidence_level, prior, method, inequality, baseline, candidates_tried, random_state : as in `riskcert.select`.

    Returns
    -------
    Choice
        As from `riskcert.select`. Its `best` is a checkpoint's name: as given if that is text or an integer, and
        otherwise as text.
    """
    from riskcert.selection import select

    check_split(split)
    total_delta(confidence_level)  # before the slow part
    split._refuse_sorted_certifying_rows()
    if isinstance(checkpoints, nn.ModuleDict | Mapping):
        checkpoints = checkpoints.items()
    columns, assumptions = {}, []
    for pair in checkpoints if isinstance(checkpoints, Iterable) else [checkpoints]:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise InputError(f"checkpoints gave a {type(pair).__name__} without a name; give a dict of modules.")
        label, module = pair
        name = label if isinstance(label, int) else str(label)
        if name in columns:
            raise InputError(f"Two checkpoints are named {name!r}. Give each its own name.")
        frozen = frozen_copy(module)
        check_unseen(frozen, split)
        columns[name], shape = score(frozen, split, loss, batch_size, progress=progress)
        assumptions.append(loss_assumption(loss, shape))
    if not columns:
        raise InputError("There is no checkpoint to choose from. Give a dict from names to modules.")
    table = LossTable.of(
        np.column_stack(list(columns.values())),
        list(columns),
        groups=split._plan.certifying_groups,
        evidence=split._evidence,
        assumptions=(*split._order_assumptions, *assumptions),
    )
    return select(
        table,
        confidence_level=confidence_level,
        prior=prior,
        method=method,
        inequality=inequality,
        baseline=baseline,
        candidates_tried=candidates_tried,
        random_state=random_state,
    )
