"""Plain data that stands, in a model file, for what skops would refuse, change, or tie to the name of a module."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from scipy import stats

from riskcert.certificate import Certificate, from_json
from riskcert.certificate.record import FrozenDict, freeze
from riskcert.store.classes import key_of, restored, revision_of
from riskcert.store.graph import rebuilt, type_name


@dataclass(frozen=True)
class StandIn:
    """Files name this class by its module, so it must stay here."""

    kind: str
    content: Any


def with_stand_ins(model: Any) -> Any:
    return rebuilt(model, _stand_in)


def without_stand_ins(stored: Any) -> Any:
    return rebuilt(stored, _original)


def _stand_in(part: Any, copy_of: Callable[[Any], Any]) -> StandIn | None:
    if isinstance(part, Certificate):
        return StandIn("certificate", part.to_json())
    key = key_of(part)
    if key:
        return StandIn("object", [key, revision_of(key), copy_of(part.__getstate__())])
    # A wide table has thousands of these, and skops takes a millisecond for each object.
    if type(part) is tuple and part and all(key_of(each) == "Feature" for each in part):
        return StandIn("features", [revision_of("Feature"), json.dumps(list(map(vars, part)))])
    if isinstance(part, FrozenDict):
        return StandIn("frozen", copy_of(list(part.items())))
    # skops writes keys as JSON text, and reads the key False back as True.
    if type(part) is dict and not all(type(key) is str for key in part):
        return StandIn("pairs", copy_of(list(part.items())))
    if isinstance(part, PurePath):
        return StandIn("path", str(part))
    if type_name(part) == "xgboost.core.Booster":
        return StandIn("xgboost", np.frombuffer(part.save_raw("ubj"), np.uint8))
    if type_name(part) == "lightgbm.basic.Booster":
        text = part.model_to_string(num_iteration=-1)
        return StandIn("lightgbm", [np.frombuffer(text.encode(), np.uint8), part.best_iteration])
    family = getattr(part, "dist", None)
    if isinstance(family, stats.rv_continuous | stats.rv_discrete) and type(family) is type(_family(family.name)):
        return StandIn("distribution", [family.name, part.args, part.kwds])
    return None


def _original(part: Any, copy_of: Callable[[Any], Any]) -> Any:
    match part:
        case StandIn("certificate", text):
            return from_json(text, "A certificate in the model").certificates[0]
        case StandIn("object", [key, revision, state]):
            return restored(key, revision, copy_of(state))
        case StandIn("features", [revision, text]):
            return tuple(restored("Feature", revision, freeze(state)) for state in json.loads(text))
        case StandIn("frozen", pairs):
            return FrozenDict(copy_of(pairs))
        case StandIn("pairs", pairs):
            return dict(copy_of(pairs))
        case StandIn("path", text):
            return Path(text)
        case StandIn("distribution", [name, arguments, keywords]):
            return _family(name).freeze(*arguments, **keywords)
        case StandIn("xgboost", raw):
            return import_module("xgboost").Booster(model_file=bytearray(raw))
        case StandIn("lightgbm", [raw, best_iteration]):
            booster = import_module("lightgbm").Booster(model_str=raw.tobytes().decode())
            booster.best_iteration = best_iteration
            return booster
        case StandIn(kind):
            raise ValueError(f"it holds a part of the unknown kind {kind!r}")
    return None


def _family(name: str) -> Any:
    family = getattr(stats, name, None)
    return family if isinstance(family, stats.rv_continuous | stats.rv_discrete) else None
