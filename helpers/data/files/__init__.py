"""Reading a user's own file or folder of utterances."""

import re
import warnings
from dataclasses import fields
from pathlib import Path
from typing import Any

from helpers.data.dataset import Dataset
from helpers.data.files.common import MAX_BYTES, Found, NothingFoundError, Options, cell_text, decode
from helpers.data.files.nested import read_nested
from helpers.data.files.tables import read_delimited, read_workbook
from helpers.errors import InputError
from helpers.storage import PathLike

_JSON, _YAML = (".json", ".jsonl", ".ndjson"), (".yml", ".yaml")
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", *_JSON, *_YAML)


def _bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError("it is not an ordinary file.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"it has {size >> 20:,} MB, past the limit of {MAX_BYTES >> 20} MB. Use a sample.")
    return path.read_bytes()


def _read_aligned(path: Path, options: Options, found: Found) -> None:
    """A `seq.in` file, and the `label` file beside it."""
    if not path.with_name("label").is_file():
        raise InputError("there is no file called 'label' beside it. Add one, with an intent for each line.")
    texts, labels = (
        re.split(r"\r\n?|\n", decode(_bytes(file), options.encoding, found.notes).rstrip())
        for file in (path, path.with_name("label"))
    )
    if len(texts) != len(labels):
        raise InputError(
            f"it has {len(texts):,} lines, and 'label' has {len(labels):,}. Give each line one intent."
        )
    for number, (text, label) in enumerate(zip(texts, labels), start=1):
        if text.strip() or label.strip():
            found.add(cell_text(text), cell_text(label), f"line {number}")


def _read_file(path: Path, options: Options) -> Found:
    found, suffix = Found(), path.suffix.lower()
    try:
        raw = _bytes(path)
        if not raw.strip():
            raise NothingFoundError("it is empty. It needs rows with an utterance and an intent.")
        if path.name == "seq.in":
            _read_aligned(path, options, found)
        elif raw.startswith(b"PK\x03\x04") or suffix in (".xlsx", ".xlsm"):
            read_workbook(raw, options, found)
        else:
            text = decode(raw, options.encoding, found.notes)
            if suffix in _JSON + _YAML or re.match(r'\s*(\[\s*)?\{\s*"', text):
                read_nested(text, suffix in _YAML, options, found)
            else:
                read_delimited(text, options, found)
    except InputError as error:
        raise type(error)(f"Cannot read {path}: {error}") from error
    return found


def _read_folder(folder: Path, options: Options) -> Found:
    found = Found()
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        aligned = path.with_name("seq.in").exists()
        if (
            path.is_dir()
            or re.search(r"(^|/)(\.|~\$|__MACOSX)", name)
            or (aligned and path.name in ("label", "seq.out"))
        ):
            continue
        try:
            prose = path.stem.lower() in ("readme", "license", "licence")
            if prose or (path.name != "seq.in" and path.suffix.lower() not in SUFFIXES):
                raise NothingFoundError
            found.extend(_read_file(path, options), name)
        except NothingFoundError:
            found.notes.append(f"{name} holds no utterances with intents, and was left out.")
    return found


def read_path(source: PathLike, **settings: Any) -> Dataset:
    """Read a file, or every file in a folder. Whatever is left out or assumed is in the result's `notes`."""
    allowed = [field.name for field in fields(Options)]
    if unknown := sorted(set(settings) - set(allowed)):
        raise InputError(f"Files have no option {unknown[0]!r}. Their options: {', '.join(allowed)}.")
    path, options = Path(source).expanduser(), Options(**settings)
    if options.layout not in (None, "rows", "columns"):
        raise InputError(f"layout must be 'rows' or 'columns', not {options.layout!r}.")
    found = _read_folder(path, options) if path.is_dir() else _read_file(path, options)
    if lost := found.incomplete:
        places = "; ".join(lost[:10]) + ("; and more" if len(lost) > 10 else "")
        if len(lost) > max(3, len(found.texts)):
            raise InputError(
                f"Cannot read {path}: most rows lack a text or an intent ({places}). Fill in or remove them."
            )
        found.notes.append(f"Rows left out because they lack a text or an intent: {len(lost):,} ({places}).")
    if not found.texts:
        raise InputError(
            f"Cannot read {path}: it holds no utterances with intents. Use {', '.join(SUFFIXES)} or seq.in."
        )
    for note in found.notes:
        warnings.warn(note, stacklevel=3)
    parts: Any = None if None in found.parts else tuple(found.parts)
    return Dataset(found.texts, found.labels, name=path.resolve().name, parts=parts, notes=tuple(found.notes))
