"""Result files: NumPy archives, tables, and fields for ParaView."""

from romnet.formats.results.points import Points
from romnet.formats.results.sizes import field_bytes
from romnet.formats.results.table import write_csv
from romnet.formats.results.vtu import write_vtu
from romnet.formats.results.writing import check_output, write_results

__all__ = ["Points", "check_output", "field_bytes", "write_csv", "write_results", "write_vtu"]
