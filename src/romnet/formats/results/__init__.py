"""Result files: NumPy archives, tables, and fields for ParaView."""

from romnet.formats.results.csv_writer import write_csv
from romnet.formats.results.points import Points
from romnet.formats.results.result_writer import check_output, write_results
from romnet.formats.results.sizes import field_bytes
from romnet.formats.results.vtu_writer import write_vtu

__all__ = ["Points", "check_output", "field_bytes", "write_csv", "write_results", "write_vtu"]
