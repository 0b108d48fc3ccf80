"""Certificates for ordinary PyTorch modules. This package needs the `torch` extra."""

from importlib.util import find_spec as _find_spec

if _find_spec("torch") is None or _find_spec("safetensors") is None:
    _missing = [name for name in ("torch", "safetensors") if _find_spec(name) is None]
    raise ModuleNotFoundError(
        f"riskcert.torch needs {' and '.join(_missing)}. Install with: pip install {' '.join(_missing)}",
        name=_missing[0],
    )

from riskcert.torch._data import Split
from riskcert.torch._holdout import certify_holdout, select_checkpoint
from riskcert.torch._kl_inverse import kl_inverse
from riskcert.torch._losses import smooth_error
from riskcert.torch._network import GaussianNetwork
from riskcert.torch._result import CertifiedModule

__all__ = [
    "CertifiedModule",
    "GaussianNetwork",
    "Split",
    "certify_holdout",
    "kl_inverse",
    "select_checkpoint",
    "smooth_error",
]
