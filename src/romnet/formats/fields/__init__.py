"""Files of temperature fields."""

from romnet.formats.fields.field_reader import Fields, holds_transient, open_fields
from romnet.formats.fields.field_writer import write_fields
from romnet.formats.fields.files import FieldSource

__all__ = ["FieldSource", "Fields", "holds_transient", "open_fields", "write_fields"]
