"""Damage fields of hot parts under uncertain temperatures, by ROM-nets.

Names are imported when first used, so that each command loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from romnet.compute import kernel_cache
from romnet.errors import InputError, SolveError, ToleranceError

if TYPE_CHECKING:
    from romnet.api.demo import demo
    from romnet.api.inspection import init, inspect
    from romnet.api.model import Model, load, predict
    from romnet.api.reports import figures, report
    from romnet.api.solving import export, sample, solve
    from romnet.api.surrogates import (
        Physics,
        Solution,
        Surrogate,
        Training,
        check_physics,
        load_surrogate,
        train_surrogate,
    )
    from romnet.api.training import train
    from romnet.api.uq import uq
    from romnet.api.validate import validate
    from romnet.quantities.results import Results
    from romnet.study import Study

kernel_cache.make_optional()

_HOMES = {
    "api.demo": ("demo",),
    "api.inspection": ("init", "inspect"),
    "api.model": ("Model", "load", "predict"),
    "api.surrogates": (
        "Physics",
        "Solution",
        "Surrogate",
        "Training",
        "check_physics",
        "load_surrogate",
        "train_surrogate",
    ),
    "api.reports": ("figures", "report"),
    "api.solving": ("export", "sample", "solve"),
    "api.training": ("train",),
    "api.uq": ("uq",),
    "api.validate": ("validate",),
    "quantities.results": ("Results",),
    "study": ("Study",),
}

__all__ = [
    "InputError",
    "Model",
    "Physics",
    "Results",
    "Solution",
    "SolveError",
    "Study",
    "Surrogate",
    "ToleranceError",
    "Training",
    "check_physics",
    "demo",
    "export",
    "figures",
    "init",
    "inspect",
    "load",
    "load_surrogate",
    "predict",
    "report",
    "sample",
    "solve",
    "train",
    "train_surrogate",
    "uq",
    "validate",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"romnet.{home}"), name)
    raise AttributeError(f"module 'romnet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
