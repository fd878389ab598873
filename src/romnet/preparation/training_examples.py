"""The fields that training learns from: drawn, the user's own, or a few of those made many."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from romnet.arrays import Floats
from romnet.errors import InputError
from romnet.method.examples import Drawn, Examples, Inputs, Joined, Subset, batches
from romnet.method.features import PrincipalComponents
from romnet.method.training.run import digest
from romnet.preparation import cases as io
from romnet.preparation.snapshots import Snapshots
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.storage.work_folder import fingerprint
from romnet.study import Study
from romnet.study.sampling import series

_FEWEST, _ENOUGH = 5, 500  # with fewer than enough of the user's fields, more are drawn
_FEW = 64  # fewer do not show how widely the next one may vary
_BLOCK = 64
_NEARLY = 0.1  # of their deviation: fields that differ more from their span need a random model


def first_draws(study: Study, physics: Thermoplasticity) -> io.Named:
    count, seed = min(study.training.fields, _BLOCK), study.training.seed
    return io.drawn(physics, series(study.sampler, count, seed, "train"))


def drawn_examples(study: Study, physics: Thermoplasticity) -> tuple[Examples, str]:
    """The examples, and a key that changes when they do."""
    settings, sampler = study.training, study.sampler
    pool = io.drawn(physics, series(sampler, settings.fields, settings.seed, "train"))
    key = digest(fingerprint(study.random), settings.fields, settings.seed)
    generated = _within_tables(
        study, series(sampler, _generated(study), settings.seed, "generated")
    )
    return Examples(pool, generated if len(generated) else None), key


def own_examples(study: Study, fields: io.Named) -> tuple[Examples, str]:
    settings, count = study.training, len(fields)
    if count < _FEWEST:
        raise InputError(
            f"Training needs at least {_FEWEST} fields of your own, and was given {count}."
        )
    key = digest(*map(digest, batches(fields, _BLOCK)), settings.seed)
    order = np.random.default_rng(settings.seed).permutation(count)
    if count >= _ENOUGH:
        return Examples(Subset(fields, order)), key
    held_out, real = np.split(order, [max(2, min(count // 4, 32))])
    more = _lookalikes(study, fields[real], max(settings.fields, 2 * len(real)) - len(real))
    key = digest(key, settings.fields, fingerprint(study.random))
    narrow = study.random is None and count < _FEW
    pool = Joined(Subset(fields, real), more)
    return Examples(pool, held_out=Subset(fields, held_out), narrow=narrow), key


def with_snapshots(
    study: Study, physics: Thermoplasticity, own: io.Named | None, given: Snapshots
) -> tuple[Examples, str]:
    """The snapshots' fields come first. With no other fields, some of them are held out."""
    own = _others(study, own, given.fields) if own else None
    if not own and study.random is None:
        found, key = own_examples(study, io.Named(given.fields, given.files))
    else:
        found, key = own_examples(study, own) if own else drawn_examples(study, physics)
        found = replace(found, pool=Joined(given.fields, found.pool))
    held = len(found.held_out) if not own and found.held_out is not None else 0
    found = replace(found, solved=len(given.fields) - held)
    return found, digest(key, list(given.aliases.values()))


def _others(study: Study, fields: io.Named, known: Floats) -> io.Named:
    """Without those that are known to six digits: a snapshot must not pass for an unseen field."""
    used = study.problem.mesh.used_nodes

    def flat(batch: Floats) -> Floats:
        return batch[..., used].reshape(len(batch), -1)

    theirs, close = flat(known), 2e-5 * abs(known).max()
    gaps = [cdist(flat(batch), theirs, "chebyshev").min(1) for batch in batches(fields, _BLOCK)]
    rows = np.flatnonzero(np.concatenate(gaps) > close)
    return io.Named(Subset(fields, rows), [fields.names[row] for row in rows.tolist()])


def _generated(study: Study) -> int:
    settings = study.training
    if settings.generated_fields is not None:
        return settings.generated_fields
    cheap = settings.simplified.solver == "master" and settings.classifier == "distances"
    return min(2 * settings.fields, 20_000) if cheap else 0


def _unexplained(real: Floats) -> Floats:
    """What is left of each field by the best affine combination of the others, (fields, values)."""
    rows = real.reshape(len(real), -1).astype(float)
    rows -= rows.mean(axis=0)
    gram, centring = rows @ rows.T, np.eye(len(rows)) - 1 / len(rows)
    ridge = (1e-12 * np.trace(gram) or 1) * np.eye(len(rows))
    inverse = centring @ np.linalg.inv(gram + gram.diagonal().mean() + ridge) @ centring
    return (inverse @ rows / inverse.diagonal()[:, None]).astype(np.float32)


def _lookalikes(study: Study, real: Floats, count: int) -> Inputs:
    """Fields with the mean and covariance of the real ones, plus the study's random model."""
    components, seed = PrincipalComponents.fit(real, len(real)), study.training.seed
    spread = (components.axes * components.deviations[:, None]).astype(np.float32)
    spread *= np.float32(np.sqrt(len(real) / (len(real) - 1)))
    missed = _unexplained(real) / np.float32(np.sqrt(len(real)))
    nearly_spanned = np.linalg.norm(missed) < _NEARLY * np.linalg.norm(spread)

    def novelty(row: int) -> Floats:
        """As large as what a new real field has outside the span, and bent out of it too."""
        rng = np.random.default_rng([seed, row, 1])
        rest, shape = (
            np.einsum("k,kn->n", rng.standard_normal(len(a), np.float32), a)
            for a in (missed, spread)
        )
        return rest * (rng.standard_normal() + shape / np.sqrt(np.mean(shape**2))) / 2**0.5

    def draw(start: int, size: int) -> Floats:
        amplitudes = [
            np.random.default_rng([seed, row]).standard_normal(len(spread), np.float32)
            for row in range(start, start + size)
        ]
        # Not BLAS, whose rounding depends on the size of the batch: fields name their solves.
        fields = components.mean + np.einsum("fk,kn->fn", np.array(amplitudes), spread)
        if study.random is None and nearly_spanned:
            fields += [novelty(row) for row in range(start, start + size)]
        fields = fields.reshape(size, *real.shape[1:])
        if study.random is not None:
            fields += study.sampler.draw(start, size, seed, "train") - study.sampler.mean
        return fields

    return _within_tables(study, Drawn(draw, count))


def _within_tables(study: Study, fields: Drawn) -> Drawn:
    """Fields that romnet makes up for itself are kept inside the materials' tables."""
    problem, nodes = study.problem, len(study.problem.mesh.xyz)
    low, high = np.full(nodes, -np.inf, np.float32), np.full(nodes, np.inf, np.float32)
    for index, material in enumerate(problem.materials):
        own = problem.mesh.nodes_of_elements(np.flatnonzero(problem.element_material == index))
        low[own], high[own] = (
            np.maximum(low[own], material.coldest),
            np.minimum(high[own], material.hottest),
        )
    return Drawn(lambda start, size: np.clip(fields.draw(start, size), low, high), len(fields))
