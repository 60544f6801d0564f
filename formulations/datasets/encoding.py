"""The text encoding of a data file."""

import chardet

# Digits say little about an encoding: given a free choice, a detector can read "año" as Chinese.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def detect_encoding(data: bytes, sample_size: int) -> str | None:
    """The encoding of the first `sample_size` bytes of `data`, or None if it is none of ENCODINGS."""
    result = chardet.detect(data, max_bytes=sample_size, include_encodings=ENCODINGS, no_match_encoding=None)
    return "utf-8" if result["encoding"] == "ascii" else result["encoding"]  # The rest may not be ASCII.
