"""Damage fields of hot parts under uncertain temperatures, by ROM-nets.

Names are imported when first used, so that each command loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from romnet.errors import InputError, SolveError, ToleranceError

if TYPE_CHECKING:  # `as` tells type checkers that the name is public
    from romnet.api.demo import demo as demo
    from romnet.api.inspection import init as init
    from romnet.api.inspection import inspect as inspect
    from romnet.api.model import Model as Model
    from romnet.api.model import load as load
    from romnet.api.model import predict as predict
    from romnet.api.reports import figures as figures
    from romnet.api.reports import report as report
    from romnet.api.solving import export as export
    from romnet.api.solving import sample as sample
    from romnet.api.solving import solve as solve
    from romnet.api.surrogates import Surrogate as Surrogate
    from romnet.api.surrogates import check_physics as check_physics
    from romnet.api.surrogates import load_surrogate as load_surrogate
    from romnet.api.surrogates import train_surrogate as train_surrogate
    from romnet.api.training import train as train
    from romnet.api.uq import uq as uq
    from romnet.api.validate import validate as validate
    from romnet.method.protocol import Loading as Loading
    from romnet.method.protocol import Physics as Physics
    from romnet.method.protocol import Solution as Solution
    from romnet.method.settings import Training as Training
    from romnet.quantities.results import Results as Results
    from romnet.study import Study as Study

_HOMES = {
    "api.demo": ("demo",),
    "api.inspection": ("init", "inspect"),
    "api.model": ("Model", "load", "predict"),
    "api.surrogates": ("Surrogate", "check_physics", "load_surrogate", "train_surrogate"),
    "api.reports": ("figures", "report"),
    "api.solving": ("export", "sample", "solve"),
    "api.training": ("train",),
    "api.uq": ("uq",),
    "api.validate": ("validate",),
    "method.protocol": ("Loading", "Physics", "Solution"),
    "method.settings": ("Training",),
    "quantities.results": ("Results",),
    "study": ("Study",),
}

__all__ = ["InputError", "SolveError", "ToleranceError"]
__all__ += [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"romnet.{home}"), name)
    raise AttributeError(f"module 'romnet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
