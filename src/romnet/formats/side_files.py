"""The files that an XDMF, .pvd or HDF5 file refers to, which no output may overwrite."""

from contextlib import suppress
from pathlib import Path


def side_files(path: Path) -> list[Path]:
    """Each place where a library would look for them. A damaged file gives none, and no error."""
    suffix = path.suffix.lower()
    names: list[str] = []
    with suppress(OSError, ValueError, LookupError, RuntimeError, SyntaxError):
        if suffix in (".xdmf", ".xmf", ".pvd"):
            names = _named_in_xml(path)
        elif suffix in (".h5", ".hdf5", ".hdf", ".med", ".rmed"):
            names = _named_in_hdf5(path)
    return [path.parent / name for name in names]


def _named_in_xml(path: Path) -> list[str]:
    from xml.etree.ElementTree import iterparse

    names = set()
    with path.open("rb") as file:
        for _, element in iterparse(file):
            form, text = element.get("Format", "").lower(), (element.text or "").strip()
            if form in ("hdf", "binary"):
                names.add(text.rpartition(":")[0] if form == "hdf" else text)
            names.update(element.get(key, "") for key in ("file", "href"))
            element.clear()
    return [name for name in names if name]


def _named_in_hdf5(path: Path) -> list[str]:
    import h5py

    names = set()

    def visit(name: str, link: object) -> None:
        if isinstance(link, h5py.ExternalLink):
            names.add(link.filename)
        elif isinstance(link, h5py.HardLink) and isinstance(data := file[name], h5py.Dataset):
            names.update(raw for raw, *_ in data.external or ())
            if data.is_virtual:
                names.update(source.file_name for source in data.virtual_sources())

    # A Python stream takes no HDF5 lock, so it cannot conflict with a reader that has the file.
    with path.open("rb") as stream, h5py.File(stream, "r") as file:
        file.visititems_links(visit)
    # HDF5 also tries the working folder, and the bare name of a path that has moved.
    return [
        place
        for name in names - {"."}
        for place in (name, Path(name).name, str(Path(name).absolute()))
    ]
