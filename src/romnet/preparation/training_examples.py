"""The fields that training learns from: drawn, the user's own, or a few of those made many."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from romnet.arrays import Floats
from romnet.errors import InputError
from romnet.inputs.lookalikes import lookalikes
from romnet.method.examples import Drawn, Examples, Joined, Subset, batches
from romnet.method.training.run import digest
from romnet.preparation.cases import Cases, drawn_cases
from romnet.preparation.snapshots import Snapshots
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.storage.work_folder import fingerprint
from romnet.study import Study
from romnet.study.sampling import series

_FEWEST, _ENOUGH = 5, 500  # with fewer than enough of the user's fields, more are drawn
_FEW = 64  # fewer do not show how widely the next one may vary
_BLOCK = 64


def first_draws(study: Study, physics: Thermoplasticity) -> Cases:
    count, seed = min(study.training.fields, _BLOCK), study.training.seed
    return drawn_cases(physics, series(study.random_inputs, count, seed, "train"))


def drawn_examples(study: Study, physics: Thermoplasticity) -> tuple[Examples, str]:
    """The examples, and a key that changes when they do."""
    settings, space = study.training, study.random_inputs
    pool = drawn_cases(physics, series(space, settings.fields, settings.seed, "train"))
    key = digest(fingerprint(study.random), settings.fields, settings.seed)
    more = series(space, _generated(study), settings.seed, "generated")
    generated = Drawn(lambda start, count: space.clipped(more.draw(start, count)), len(more))
    return Examples(pool, generated if len(generated) else None), key


def own_examples(study: Study, fields: Cases) -> tuple[Examples, str]:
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
    space = study.random_inputs if study.random else study.problem.input_space()
    wanted = max(settings.fields, 2 * len(real)) - len(real)
    more = lookalikes(space, fields[real], wanted, settings.seed, study.random is not None)
    key = digest(key, settings.fields, fingerprint(study.random))
    narrow = study.random is None and count < _FEW
    pool = Joined(Subset(fields, real), more)
    return Examples(pool, held_out=Subset(fields, held_out), narrow=narrow), key


def with_snapshots(
    study: Study, physics: Thermoplasticity, own: Cases | None, given: Snapshots
) -> tuple[Examples, str]:
    """The snapshots' fields come first. With no other fields, some of them are held out."""
    own = _others(study, own, given.fields) if own else None
    if not own and study.random is None:
        found, key = own_examples(study, Cases(given.fields, given.files))
    else:
        found, key = own_examples(study, own) if own else drawn_examples(study, physics)
        found = replace(found, pool=Joined(given.fields, found.pool))
    held = len(found.held_out) if not own and found.held_out is not None else 0
    found = replace(found, solved=len(given.fields) - held)
    return found, digest(key, list(given.aliases.values()))


def _others(study: Study, fields: Cases, known: Floats) -> Cases:
    """Without those that are known to six digits: a snapshot must not pass for an unseen field."""
    scaled = study.problem.input_space().scaled
    theirs = np.hstack(scaled(known))
    each = (np.hstack(scaled(batch)) for batch in batches(fields, _BLOCK))
    gaps, close = (
        [cdist(ours, theirs, "chebyshev").min(1) for ours in each],
        2e-5 * abs(theirs).max(),
    )
    rows = np.flatnonzero(np.concatenate(gaps) > close)
    return Cases(Subset(fields, rows), [fields.names[row] for row in rows.tolist()])


def _generated(study: Study) -> int:
    settings = study.training
    if settings.generated_fields is not None:
        return settings.generated_fields
    cheap = settings.simplified.solver == "master" and settings.classifier == "distances"
    return min(2 * settings.fields, 20_000) if cheap else 0
