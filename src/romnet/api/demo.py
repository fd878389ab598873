"""The plate example, from its files to its report."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from romnet.api.interrupts import interruptible
from romnet.api.reports import report
from romnet.api.solving import sample
from romnet.api.training import train
from romnet.api.validate import validate
from romnet.arrays import PathLike
from romnet.errors import InputError
from romnet.formats.atomic import replacing

_NEW_FIELDS = 20


@interruptible
def demo(folder: PathLike = "romnet-demo", *, progress: bool = False) -> dict[str, Any]:
    """Train the example in `folder`, and return its validation on new fields."""
    folder = Path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be made: {error.strerror}. Choose another folder."
        ) from None
    for name in "demo.toml", "plate-small.msh", "steel.csv":
        content, path = (files("romnet") / "example" / name).read_bytes(), folder / name
        if path.exists() and path.read_bytes() != content:
            raise InputError(
                f"{path} differs from the example's, and is kept. Choose another folder."
            )
        with replacing(path) as scratch:
            scratch.write_bytes(content)
    model = train(folder / "demo.toml", output=folder / "plate.romnet", progress=progress)
    sample(model.study, _NEW_FIELDS, output=folder / "fields.npy")
    model.predict(folder / "fields.npy", output=folder / "prediction.vtu")
    report(model, output=folder / "report.html")
    found = validate(model, folder / "fields.npy", progress=progress)
    return found | {"known_unseen": True, "report": str(folder / "report.html")}
