"""Turns whatever a missing or damaged file makes its reader raise into an InputError."""

import lzma
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError
from zipfile import BadZipFile

import numpy as np

from romnet.errors import InputError

_MISSING_PART = LookupError, TypeError, AttributeError, ArithmeticError
_BAD_CONTENT = OSError, ValueError, RuntimeError, EOFError, SyntaxError, TokenError, struct.error
_BAD_COMPRESSION = zlib.error, lzma.LZMAError, BadZipFile
_ADVICE = "It may be damaged, cut short or in another format. Save it again."


@contextmanager
def reading(file: object) -> Iterator[None]:
    """Make every error in this block name the `file`. NumPy does not warn of NaN or overflow."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError as error:
        if str(error).startswith(str(file)):
            raise
        raise InputError(f"{file}: {error}") from error
    except _MISSING_PART as error:
        raise InputError(f"{file} lacks a part of its format ({error}). {_ADVICE}") from error
    except _BAD_CONTENT + _BAD_COMPRESSION as error:
        if isinstance(error, OSError) and (path := error.filename):
            raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
        raise InputError(f"{file} cannot be read: {error}. {_ADVICE}") from error
