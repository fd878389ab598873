"""The choices of a training run: the `[training]` table of a study."""

from pydantic import BaseModel, ConfigDict, Field


class Training(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    fields: int = Field(10_000, ge=50)
    clusters: int = Field(6, ge=1)
    tolerance: float = Field(0.02, gt=0, lt=1)
    seed: int = Field(0, ge=0)
