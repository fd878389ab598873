"""The offline phase, stage by stage. `pipeline` holds their order."""

from romnet.method.training.pipeline import train
from romnet.method.training.record import Record, Validation
from romnet.method.training.run import Run, Store

__all__ = ["Record", "Run", "Store", "Validation", "train"]
