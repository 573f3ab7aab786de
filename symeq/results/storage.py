"""Results as versioned JSON files. Loading runs no code from the file. See `kinds` for adding a kind."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

from symeq.errors import InputError
from symeq.results.codec import UnknownRecord, decode, encode
from symeq.results.kinds import register_all
from symeq.version import __version__

_FORMAT, _FORMAT_VERSION = "symeq", 2
# Far beyond any readable equation, and far within what sympy's recursive printers can follow.
_DEEPEST = 100
# A system with a million samples of ten states takes half of this.
_LARGEST_FILE = 250_000_000
# Each list or object takes about a hundred bytes of memory, however few it takes in the file.
_MOST_BRACKETS = 10_000_000
# A file of up to this size is parsed in a moment, which gives the more telling error.
_SMALL_FILE = 1_000_000
_LIMITS = f"a saved result has at most {_LARGEST_FILE:,} bytes and {_MOST_BRACKETS:,} lists and objects"
_UPGRADE = "Upgrade symeq to load it."


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _check_depth(content: Any) -> None:
    level = [content]
    for _ in range(_DEEPEST):
        branches = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for branch in branches for child in branch if isinstance(child, dict | list)]
    if level:
        raise RecursionError


def _is_too_large(raw: bytes) -> bool:
    return len(raw) > _LARGEST_FILE or raw.count(b"[") + raw.count(b"{") > _MOST_BRACKETS


def save(result: Any, path: str | os.PathLike[str]) -> None:
    """Write the whole file or leave the old one. What would not load again is refused."""
    try:
        content = encode(result)
        _check_depth(content)
        decode(content)
    except RecursionError:
        raise InputError("This result cannot be saved: an expression is nested too deeply. Pickle it.") from None
    except ValueError as error:
        raise InputError(f"This result cannot be saved: {error}. Pickle it instead.") from error
    header = {"format": _FORMAT, "version": _FORMAT_VERSION, "written_by": __version__, "sha256": _checksum(content)}
    raw = (json.dumps(header | content, allow_nan=False) + "\n").encode("ascii")
    if _is_too_large(raw):
        raise InputError(f"This result is too large to save: {_LIMITS}. Pickle it.")
    target = Path(path).resolve()
    draft = target.with_name(f".symeq-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(raw)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """The result that `save` wrote to this file, which predicts the same to the last bit."""
    name = repr(os.fspath(path))
    if Path(path).stat().st_size > _LARGEST_FILE or _is_too_large(raw := Path(path).read_bytes()):
        raise InputError(f"{name} is too large: {_LIMITS}.")
    foreign = InputError(f"{name} is not a saved result. Give a file that a result's save() wrote.")
    if len(raw) > _SMALL_FILE and f'"{_FORMAT}"'.encode() not in raw:
        raise foreign
    try:
        document = json.loads(raw)
        _check_depth([document])
    except RecursionError:
        raise InputError(f"{name} is nested too deeply to be a saved result.") from None
    except MemoryError:
        raise InputError(f"{name} is too large for the memory that is free, or is not a saved result.") from None
    except ValueError as error:
        raise InputError(f"{name} is damaged, or is not a saved result: it is not valid JSON ({error}).") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise foreign
    version, content = document.get("version"), {key: document.get(key) for key in ("kind", "fields")}
    if isinstance(version, int) and version > _FORMAT_VERSION:
        raise InputError(f"{name} has the newer file format {version}. {_UPGRADE}")
    if version not in range(1, _FORMAT_VERSION + 1) or document.get("sha256") != _checksum(content):
        raise InputError(f"{name} is damaged: it has changed since it was saved. Restore it, or fit and save again.")
    register_all()
    try:
        return decode(content)
    except UnknownRecord as error:
        raise InputError(f"{name} holds {error}, so a newer release wrote it. {_UPGRADE}") from None
    except Exception as error:  # sympy's constructors raise errors of many types.
        raise InputError(f"{name} is damaged: {error}. Restore it, or fit and save again.") from error
