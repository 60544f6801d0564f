"""Read a model file: decompress it, decode it, and pass the text to the parser of its format."""

import bz2
import gzip
import re
import zlib
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import chardet

from formulations.errors import InfeasibleError, ModelError, UnsupportedError
from formulations.frontends.files import SUFFIX
from formulations.frontends.files.lp_parser import parse_lp
from formulations.frontends.files.model import FileModel
from formulations.frontends.files.mps_parser import parse_mps
from formulations.frontends.files.tokens import ParseError
from formulations.frontends.validation import require_ordered_bounds

PARSERS = {"lp": parse_lp, "mps": parse_mps}
# Keyed by magic number, because a browser may decompress a download and keep its name.
DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
# About 50 million nonzeros. It also keeps every byte offset within int32.
MAX_TEXT_BYTES = 2 * 10**9
# After this many bytes the compression ratio is a usable estimate. Real models have ratios of 5 to 50.
SAMPLE_BYTES, MAX_COMPRESSION_RATIO = 50 * 10**6, 500
CHUNK_BYTES = 2**20
# Characters that word processors substitute or insert, and that would otherwise become part of a name.
TYPOGRAPHIC_REPLACEMENTS = {r"[^\S\x00-\x7f]": " ", "[\u200b-\u200f\u2060\ufeff]": "", "\u2212": "-"}


def read_model(path: str | PathLike[str]) -> FileModel:
    """Parse `path` in the format of its suffix. Every error message starts with the file name."""
    path = Path(path)
    try:
        if not (suffix := SUFFIX.search(path.name)):
            raise ModelError("A model file's name must end in .mps or .lp, perhaps followed by .gz or .bz2.")
        model = PARSERS[suffix[1].lower()](_normalize_text(_read_bytes(path)))
        require_ordered_bounds(model, " A lower bound is 0 unless the file gives one.")
        return model
    except InfeasibleError as error:
        raise InfeasibleError(f"{path.name}: {error}", error.model) from error
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ModelError(f"{path.name}: It cannot be read: {cause}.") from error
    except (ModelError, UnsupportedError) as error:
        error_type = ModelError if isinstance(error, ParseError) else type(error)
        raise error_type(f"{path.name}: {error}") from error


def _read_bytes(path: Path) -> bytes:
    file_size = path.stat().st_size
    _check_size(file_size)
    with path.open("rb") as file:
        header = file.peek()
        magic = next(filter(header.startswith, DECOMPRESSORS), None)
        if magic is None:
            return path.read_bytes()
        chunks, text_size = [], 0
        with DECOMPRESSORS[magic](file) as stream:
            while chunk := stream.read(CHUNK_BYTES):
                chunks.append(chunk)
                if (text_size := text_size + len(chunk)) > SAMPLE_BYTES:
                    ratio = text_size / file.tell()
                    _check_size(max(text_size, file_size * ratio / 2))  # halved, since it is an estimate
                    if ratio > MAX_COMPRESSION_RATIO:
                        raise ModelError(
                            f"It decompresses to over {MAX_COMPRESSION_RATIO} times its size, "
                            "which no model does."
                        )
    return b"".join(chunks)


def _normalize_text(data: bytes) -> bytes:
    """Return `data` as UTF-8, with LF line endings and ASCII whitespace."""
    if not data.isascii():
        encoding = chardet.detect(data, max_bytes=len(data), include_encodings=ENCODINGS)["encoding"]
        text = data.decode(encoding or "utf-8")
        for pattern, replacement in TYPOGRAPHIC_REPLACEMENTS.items():
            text = re.sub(pattern, replacement, text)
        data = text.encode()
        _check_size(len(data))
    if b"\0" in data:
        raise ModelError("It contains NUL bytes, so it is not a text file.")
    if not data or data.isspace():
        raise ModelError("It is empty.")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _check_size(byte_count: float) -> None:
    if byte_count > MAX_TEXT_BYTES:
        raise UnsupportedError(f"It holds over {MAX_TEXT_BYTES / 1e9:g} GB of text, which is the limit.")
