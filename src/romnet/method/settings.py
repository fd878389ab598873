"""The choices of a training run: the `[training]` table of a study. See docs/training.md."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo
from pydantic_core import PydanticKnownError

from romnet.errors import InputError

_MOST_FIELDS = 1_000_000


def _in_a_study_at_most(most: int) -> AfterValidator:
    """A model that was trained with more still opens: only a study is read with a context."""

    def check(value: int, info: ValidationInfo) -> int:
        if info.context and value > most:
            raise PydanticKnownError("less_than_equal", {"le": most})
        return value

    return AfterValidator(check)


class Simplified(BaseModel):
    """The simulation whose snapshots span the subspace of an input."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    solver: Literal["master", "full"] = "master"
    kept: tuple[int, ...] = Field(default=(1, -1), min_length=1)  # steps, from 1; -1 is the last
    modes: Literal["leading", "all"] = Field(default="leading", repr=False)  # of the master
    # For the full solver only. Its first step is an elastic one, before `steps` of equal length.
    steps: int = Field(default=4, ge=1, le=1000)
    tolerance: float = Field(default=1e-2, gt=0, lt=1)
    without: tuple[str, ...] = ()  # loads and supports to leave out

    def kept_of(self, steps: int) -> tuple[int, ...]:
        """The kept steps, counted from 0, of a simulation that has so many."""
        if wrong := [step for step in self.kept if not 1 <= abs(step) <= steps]:
            raise InputError(
                f"training.simplified.kept holds {wrong[0]}, but the simplified simulation has "
                f"{steps} steps. Count them from 1, or back from -1."
            )
        return tuple(sorted({step - 1 if step > 0 else steps + step for step in self.kept}))


class Training(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    fields: int = Field(default=10_000, ge=50, le=_MOST_FIELDS)
    clusters: Annotated[int, Field(ge=1, le=100)] | Literal["auto"] = 6
    tolerance: float = Field(default=0.02, ge=1e-4, lt=1)
    quantity: str | None = None  # the result of a study that the tolerance speaks of
    seed: Annotated[int, _in_a_study_at_most(2**63 - 1)] = Field(default=0, ge=0)
    max_full_solves: Annotated[int, _in_a_study_at_most(_MOST_FIELDS)] = Field(default=1500, ge=4)

    simplified: Simplified = Simplified()
    dissimilarity: Literal["grassmann", "sine", "input"] = "grassmann"
    clustering: Literal["fasterpam", "voronoi"] = "fasterpam"
    classifier: Literal["distances", "paper", "pretrained", "deep-clustering"] = "distances"
    generated_fields: int | None = Field(
        default=None, ge=0, le=_MOST_FIELDS
    )  # twice `fields` by default

    dictionary: Literal["master", "paper"] = "master"
    # Of the paper's dictionary.
    solves_per_cluster: Annotated[int, _in_a_study_at_most(10_000)] = Field(default=1, ge=1)
    offset: bool = True
