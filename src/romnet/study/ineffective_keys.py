"""Keys that are valid in themselves, but have no effect beside the study's other keys."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from romnet.method.settings import Training
from romnet.study import schema
from romnet.study.keys import Key

_MOTIONS = ("ux", "uy", "uz", "radial", "tangential", "axial")


def refuse_ineffective_keys(root: Key, keys: schema.StudyFile) -> None:
    for key, reason in _ineffective(root, keys):
        raise key.error(f"has no effect, since {reason}. Remove it.")


def _ineffective(root: Key, keys: schema.StudyFile) -> Iterator[tuple[Key, str]]:
    for index, support in enumerate(keys.boundary):
        if support.amplitude is not None and not any(getattr(support, n) for n in _MOTIONS):
            yield root / "boundary" / index / "amplitude", "the support imposes no motion"
    for index, load in enumerate(keys.load):
        spin = load.rotation and (load.rotation.speed or load.rotation.rpm)
        sizes = (load.pressure, load.traction, load.force, load.gravity, spin)
        if load.amplitude is not None and not any(np.any(size or 0) for size in sizes):
            yield root / "load" / index / "amplitude", "the load is 0"
    for name, history in keys.amplitudes.items():
        if "cycle_start" in history.model_fields_set and "cycles" not in history.model_fields_set:
            yield root / "amplitudes" / name / "cycle_start", "the amplitude has no `cycles`"
    own = [material.failure_strain for material in keys.materials.values()]
    if keys.failure_strain and keys.mesh and own and all(own):
        yield root / "failure_strain", "every material has its own"
    if keys.temperature.step is not None and keys.temperature.times and keys.deck:
        yield root / "temperature" / "step", "a field with temperature.times replaces every step's"
    for key, place in _places(root, keys):
        if place.model_fields_set == {"nodes", "tolerance"}:
            yield key / "tolerance", "the nodes are named by their numbers"
    yield from _in_training(root / "training", keys.training)


def _places(key: Key, value: object) -> Iterator[tuple[Key, schema.Place]]:
    if isinstance(value, schema.Place):
        yield key, value
    elif isinstance(value, BaseModel | dict):
        for name, item in dict(value).items():
            yield from _places(key / name, item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            alone = len(value) == 1 and isinstance(item, schema.Place)
            yield from _places(key if alone else key / index, item)


def _in_training(key: Key, keys: Training) -> Iterator[tuple[Key, str]]:
    dictionary = f'training.dictionary is "{keys.dictionary}"'
    if keys.dictionary == "master" and "solves_per_cluster" in keys.model_fields_set:
        yield key / "solves_per_cluster", dictionary
    if keys.dictionary == "paper" and keys.offset and "offset" in keys.model_fields_set:
        yield key / "offset", dictionary
    solver = keys.simplified.solver
    for name in sorted(keys.simplified.model_fields_set):
        if keys.dissimilarity == "input":
            yield key / "simplified" / name, 'the dissimilarity "input" needs no simulation'
        elif name in (("modes",) if solver == "full" else ("steps", "tolerance", "without")):
            yield key / "simplified" / name, f'training.simplified.solver is "{solver}"'
