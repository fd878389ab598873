"""Files of temperature fields."""

from romnet.formats.fields.reading import Fields, FieldSource, open_fields
from romnet.formats.fields.writing import write_fields

__all__ = ["FieldSource", "Fields", "open_fields", "write_fields"]
