"""What training measured: as data, as figures, and as a page. Only the last two load Plotly."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from romnet.api.calls import public_call, reading_for
from romnet.api.model import Model, as_model
from romnet.arrays import PathLike
from romnet.errors import InputError
from romnet.formats.atomic import check_writable
from romnet.reporting.numbers import numbers, plain
from romnet.reporting.samples import Sample, samples
from romnet.study.describe import describe_study

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def summary(model: Model | PathLike) -> dict[str, Any]:
    """The model's study and every number of its report, ready for strict JSON."""
    return _gathered(as_model(model))[0]


def figures(model: Model | PathLike) -> dict[str, "Figure"]:
    """The Plotly figures of the report, by name."""
    from romnet.reporting.plots import all_figures

    model = as_model(model)
    found, kept = _gathered(model)
    return all_figures(found, model.study.problem.mesh, kept)


@public_call
def report(model: Model | PathLike, *, output: PathLike) -> None:
    """Write the training report: one HTML file that needs no network."""
    from romnet.reporting.page import write_page
    from romnet.reporting.plots import all_figures
    from romnet.reporting.sections import sections

    path = Path(output)
    if path.suffix.lower() != ".html":
        raise InputError(f"{path}: a report is a web page. Give a name that ends in .html.")
    check_writable(path)
    with reading_for(path):
        model = as_model(model)
        model.recall_files()
    found, kept = _gathered(model)
    drawn = all_figures(found, model.study.problem.mesh, kept)
    write_page(path, f"Training report: {model.study.name}", sections(found, drawn))


def _gathered(model: Model) -> tuple[dict[str, Any], list[Sample]]:
    kept = samples(model.physics, model.record.validation, model.study.unit)
    columns = [field.name for field in fields(Sample) if field.name != "nodal"]
    found = {
        "kind": "model",
        **describe_study(model.study),
        "integration_points": len(model.physics.weights),
        "quantity": model.physics.quantity.name,
        **numbers(model.net, model.record),
        "samples": {name: [getattr(sample, name) for sample in kept] for name in columns},
    }
    return plain(found), kept
