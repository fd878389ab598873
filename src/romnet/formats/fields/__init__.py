"""Files of temperature fields."""

from romnet.formats.fields.files import FieldSource
from romnet.formats.fields.reading import Fields, holds_transient, open_fields
from romnet.formats.fields.writing import write_fields

__all__ = ["FieldSource", "Fields", "holds_transient", "open_fields", "write_fields"]
