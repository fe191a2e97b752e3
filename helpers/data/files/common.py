"""What all the file readers share: options, limits, and the rows that they collect."""

import re
import unicodedata
from dataclasses import dataclass, field

import charset_normalizer

from helpers.errors import InputError

MAX_BYTES, MAX_ROWS, MAX_CHARACTERS, MAX_NESTING = 256 << 20, 1_000_000, 10_000, 40
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class NothingFoundError(InputError):
    """A file or sheet is readable but holds no utterances, so a folder or workbook may pass over it."""


@dataclass(frozen=True)
class Options:
    """The user's answers to what a file leaves ambiguous."""

    text_column: str | int | None = None
    label_column: str | int | None = None
    header: bool | None = None
    layout: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    key: str | None = None


def option(name: str) -> str:
    """An option as the command line and as Python spell it."""
    return f"--{name.replace('_', '-')} (in Python, {name}=)"


def check_rows(count: int) -> None:
    """Refuse more rows than the limit."""
    if count > MAX_ROWS:
        raise InputError(f"there are more than {MAX_ROWS:,} rows, which is the limit. Use a sample.")


def cell_text(value: object) -> str:
    """A cell as text. "NA" stays "NA", and the number 3.0 becomes "3"."""
    if isinstance(value, float) and (value.is_integer() or value != value):
        value = int(value) if value == value else None
    text = "" if value is None else str(value).replace("\r\n", "\n").strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text.encode("utf-8", "replace").decode())


@dataclass
class Found:
    """The rows read so far, and notes on all that was assumed or left out."""

    texts: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    parts: list[str | None] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)

    def add(self, text: str, label: str, place: str) -> None:
        """Take one row, or record that it lacks its text or its intent."""
        if len(text) > MAX_CHARACTERS:
            raise InputError(
                f"{place} has {len(text):,} characters, past the limit of {MAX_CHARACTERS:,}. Shorten it."
            )
        if text and label:
            self.texts.append(text)
            self.labels.append(label)
            self.parts.append(None)
            check_rows(len(self.texts))
        else:
            self.incomplete.append(place)

    def extend(self, other: "Found", name: str) -> None:
        """Take the rows of another file or key. If `name` is that of a split, they belong to it."""
        named = [SPLIT_NAMES[word] for word in re.findall("[a-z]+", name.lower()) if word in SPLIT_NAMES]
        self.texts += other.texts
        self.labels += other.labels
        self.parts += [part or (named[-1] if named else None) for part in other.parts]
        self.notes += [f"{name}: {note}" for note in other.notes]
        self.incomplete += [f"{name}, {place}" for place in other.incomplete]
        check_rows(len(self.texts))


def decode(raw: bytes, encoding: str | None, notes: list[str]) -> str:
    """The text of a file. An encoding that had to be guessed is noted."""
    if encoding is None:
        encoding = "utf-8" if b"\0" not in raw and _is_utf8(raw) else _guess_encoding(raw)
        if not encoding.startswith("utf"):
            notes.append(
                f"The file is not Unicode, and was read as {encoding}. If letters look wrong, set {option('encoding')}."
            )
    try:
        text = raw.decode(encoding).replace("\ufeff", "").rstrip("\x1a")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"it cannot be read as {encoding} ({error}). Set {option('encoding')}.") from error
    if "\0" in text or len(re.findall(r"[\x01-\x08\x0e-\x1f]", text[:20000])) > 2 + len(text[:20000]) / 100:
        raise InputError("it is a binary file, not text. Save it as CSV, xlsx, JSON or YAML.")
    return text


def _is_utf8(raw: bytes) -> bool:
    return raw.decode("utf-8", "ignore").encode() == raw


def _guess_encoding(raw: bytes) -> str:
    usual = [
        "utf_16",
        "utf_16_le",
        "utf_16_be",
        "utf_32",
        "cp932",
        "gb18030",
        "cp949",
        "cp950",
        "cp874",
        "mac_roman",
    ]
    guesses = charset_normalizer.from_bytes(raw, cp_isolation=[*usual, *(f"cp125{k}" for k in range(7))])
    if (best := guesses.best()) is None:
        raise InputError(
            f"it is a binary file, or text in a rare encoding. Save it as UTF-8, or set {option('encoding')}."
        )
    # A few accents fit many code pages equally well. The Western one is by far the commonest.
    western = any(
        "cp1252" in guess.could_be_from_charset and guess.chaos <= best.chaos + 0.02 for guess in guesses
    )
    sparse = len(re.findall(rb"[\x80-\xff]", raw)) > 3 * len(re.findall(rb"[\x80-\xff]{2}", raw))
    return "cp1252" if western and sparse and b"\0" not in raw else best.encoding
