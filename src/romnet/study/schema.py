"""The keys of a study file. docs/study.md explains each."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag

from romnet.fem.mesh import Integration
from romnet.formats.units import temperature_unit
from romnet.method.settings import Training
from romnet.solid.problem import MOST_STEPS

T = TypeVar("T")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _unit(value: Any) -> Any:
    return temperature_unit(str(value)) or value


def _text_or_not(value: Any) -> str:
    return "<text>" if isinstance(value, str) else "<other>"


Several = Annotated[list[T], BeforeValidator(_listed), Field(min_length=1)]  # one, or a list
TextOr = Annotated[
    Annotated[str, Tag("<text>")] | Annotated[T, Tag("<other>")], Discriminator(_text_or_not)
]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
Vector = Annotated[list[float], Field(min_length=3, max_length=3)]
Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
Points = Annotated[list[Pair], Field(min_length=1)]
Unit = Annotated[Literal["C", "K", "F"], BeforeValidator(_unit)]
Coefficient = TextOr[float]  # a column of the material's table, or a number
Nodal = TextOr[float]  # a file of nodal values, or one number for all
Amplitude = TextOr[Points]  # a name under [amplitudes], or (time, factor) pairs


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


class Place(Keys):
    """A set given by position or node numbers: whatever meets all the conditions given."""

    x: float | None = None
    y: float | None = None
    z: float | None = None
    point: Vector | None = None
    normal: Vector | None = None
    box: Annotated[list[Vector], Field(min_length=2, max_length=2)] | None = None
    nodes: Several[int] | None = None
    tolerance: Positive | None = None


Where = Several[TextOr[Place]]


class Hardening(Keys):
    law: Literal["voce", "linear", "tabulated"]
    saturation: Coefficient | None = None
    rate: Coefficient | None = None
    modulus: Coefficient | None = None
    plastic_strain: Annotated[list[float], Field(min_length=2)] | None = None
    stress: list[Coefficient] | None = None
    table: str | None = None
    sheet: str | None = None


class Backstress(Keys):
    modulus: Coefficient
    recall: Coefficient = 0.0


class Norton(Keys):
    drag: Coefficient
    exponent: Coefficient


class Material(Keys):
    region: Where | None = None
    table: str | None = None
    sheet: str | None = None
    unused_columns: list[str] = Field(default_factory=list)
    young_modulus: Coefficient | None = None
    poisson_ratio: Coefficient | None = None
    density: Coefficient | None = None
    expansion: Coefficient | None = None
    expansion_kind: Literal["secant", "instantaneous", "elongation"] = "secant"
    expansion_datum: float | None = None
    yield_stress: Coefficient | None = None
    hardening: Several[Hardening] = Field(default_factory=list)
    backstresses: Several[Backstress] = Field(default_factory=list)
    norton: Norton | None = None
    law: dict[str, Coefficient] | None = None  # the name and coefficients of a law in LAWS
    failure_strain: Positive | None = None


class Axis(Keys):
    axis: Vector
    origin: Vector = Field(default_factory=lambda: [0.0, 0.0, 0.0])


class Frame(Keys):
    x: Vector
    y: Vector


class Boundary(Keys):
    set: Where
    ux: float | None = None
    uy: float | None = None
    uz: float | None = None
    frame: Frame | None = None
    radial: float | None = None
    tangential: float | None = None
    axial: float | None = None
    cylinder: Axis | None = None
    amplitude: Amplitude | None = None


class Rotation(Axis):
    speed: float | None = None
    rpm: float | None = None


class Load(Keys):
    set: Where | None = None
    pressure: float | None = None
    traction: Vector | None = None
    force: Vector | None = None
    gravity: Vector | None = None
    rotation: Rotation | None = None
    amplitude: Amplitude | None = None


class Term(Keys):
    set: Where
    ux: float = 0.0
    uy: float = 0.0
    uz: float = 0.0


class Equation(Keys):
    terms: Annotated[list[Term], Field(min_length=1)]


class Tie(Keys):
    set: Where
    to: Where
    tolerance: Positive | None = None


class Cyclic(Axis):
    set: Where
    to: Where
    sectors: Annotated[int, Field(ge=2)] | None = None


class History(Keys):
    points: Points
    cycles: Annotated[int, Field(ge=1, le=MOST_STEPS)] = 1
    cycle_start: float = 0.0


class Time(Keys):
    steps: Annotated[int, Field(ge=1, le=MOST_STEPS)] | None = None
    end: Positive | None = None
    points: Annotated[list[float], Field(min_length=1, max_length=MOST_STEPS)] | None = None


class Random(Keys):
    std: Nodal
    correlation_length: Positive
    modes: Count | None = None
    melting_point: float | None = None


class Temperature(Keys):
    unit: Unit | None = None
    source_unit: Unit | None = None
    source_scale: Positive = 1.0
    source_shift: Vector = Field(default_factory=lambda: [0.0, 0.0, 0.0])
    initial: Nodal | None = None
    mean: Several[Nodal] | None = None
    amplitude: Amplitude | None = None
    times: Annotated[list[Positive], Field(min_length=1, max_length=1000)] | None = None
    step: Count | None = None
    random: Random | None = None


class StudyFile(Keys):
    mesh: str | None = None
    deck: str | None = None
    last_step: Count | None = None
    integration: Integration | None = None
    failure_strain: Positive | None = None
    materials: dict[str, Material] = Field(default_factory=dict)
    boundary: Several[Boundary] = Field(default_factory=list)
    load: Several[Load] = Field(default_factory=list)
    equation: Several[Equation] = Field(default_factory=list)
    tie: Several[Tie] = Field(default_factory=list)
    cyclic: Several[Cyclic] = Field(default_factory=list)
    amplitudes: dict[str, History] = Field(default_factory=dict)
    time: Time = Field(default_factory=Time)
    temperature: Temperature = Field(default_factory=Temperature)
    training: Training = Training.model_validate({})
