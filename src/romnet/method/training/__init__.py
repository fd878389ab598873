"""The offline phase, stage by stage. `pipeline` holds their order."""

from romnet.method.protocol import Solution
from romnet.method.training.dictionary import Dictionary
from romnet.method.training.labelling import Simulations
from romnet.method.training.master import Master
from romnet.method.training.offset import KnownTrajectories
from romnet.method.training.pipeline import train
from romnet.method.training.record import Record, Validation
from romnet.method.training.run import Run, Store

# What a `Store` is given, besides the parts of a finished model.
STAGE_RESULTS = Solution, Master, Simulations, KnownTrajectories, Dictionary

__all__ = ["STAGE_RESULTS", "Record", "Run", "Store", "Validation", "train"]
