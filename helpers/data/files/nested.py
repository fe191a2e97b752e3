"""JSON, JSON Lines and YAML: finding the records, or the phrases grouped by intent, wherever they lie."""

import json
import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import yaml

from helpers.data.files.columns import LABEL_NAMES, TEXT_NAMES, names_found, rank, read_rows
from helpers.data.files.common import (
    MAX_NESTING,
    MAX_ROWS,
    SPLIT_NAMES,
    Found,
    NothingFoundError,
    Options,
    cell_text,
    option,
)
from helpers.errors import InputError

_TOO_DEEP = f"it nests deeper than the limit of {MAX_NESTING} levels. Save the records as a flat list."
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]*\)|\{[^{}]*\}|\[\s*\{.*?\}\s*\])")  # Rasa's three forms


def _mapping(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    """A dict that loses nothing when a key comes twice."""
    result: dict[str, Any] = {}
    for key, value in pairs:
        if not isinstance(key, Hashable):
            raise InputError(
                "one of its keys is a list or a mapping. Put quotes around text that has brackets."
            )
        if (key := str(key)) in result and isinstance(value, list) and isinstance(result[key], list):
            value = result[key] + value
        elif key in result and value != result[key]:
            raise InputError(f"the key {key!r} comes twice in one place. Merge the two, or rename one.")
        result[key] = value
    return result


class _TextLoader(yaml.SafeLoader):
    """YAML's safe loader, leaving `no`, `null` and `1.10` as the text that they are."""

    yaml_implicit_resolvers: dict[Any, Any] = {}


_TextLoader.add_constructor(
    "tag:yaml.org,2002:map", lambda loader, node: _mapping(loader.construct_pairs(node, deep=True))
)


def _size(value: Any, depth: int, sizes: dict[int, int]) -> int:
    """Count values, and refuse what YAML's aliases would unfold into too many."""
    if not isinstance(value, dict | list):
        return 1
    if depth > MAX_NESTING:
        raise InputError(_TOO_DEEP)
    if id(value) not in sizes:
        children = value.values() if isinstance(value, dict) else value
        sizes[id(value)] = sum(_size(child, depth + 1, sizes) for child in children)
    if sizes[id(value)] > 50 * MAX_ROWS:
        raise InputError(
            f"it unfolds into more than {50 * MAX_ROWS:,} values, which is the limit. Use a sample."
        )
    return sizes[id(value)]


def _parse_json(text: str) -> Any:
    decoder, space, documents = json.JSONDecoder(object_pairs_hook=_mapping), re.compile(r"\s*"), []
    position = len(text) - len(text.lstrip())
    while position < len(text):  # JSON Lines is several documents, one after another
        document, position = decoder.raw_decode(text, position)
        documents.append(document)
        position += len(space.findall(text, position, position + 1000)[0])
    return documents[0] if len(documents) == 1 else documents


def read_nested(text: str, is_yaml: bool, options: Options, found: Found) -> None:
    """Add the utterances of a JSON, JSON Lines or YAML file to `found`."""
    try:
        if is_yaml:
            documents = [document for document in yaml.load_all(text, _TextLoader) if document]
            value = documents[0] if len(documents) == 1 else documents
        else:
            value = _parse_json(text)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except InputError:
        raise
    except (ValueError, yaml.YAMLError) as error:
        kind = "YAML" if is_yaml else "JSON"
        raise InputError(
            f"it is not valid {kind}: {' '.join(str(error).split())}. Mend it there, or export it again."
        ) from error
    _size(value, 0, {})
    for key in options.key.split(".") if options.key else []:
        if not isinstance(value, dict) or key not in value:
            keys = ", ".join(list(value)[:20]) if isinstance(value, dict) else "none"
            raise InputError(f"it has no key {key!r}. The keys there are: {keys}. Check {option('key')}.")
        value = value[key]
    if not _read(value, options, found, ""):
        raise NothingFoundError(
            "no utterances with intents were found in it. It should hold records such as "
            f'{{"text": ..., "intent": ...}}, or a list of phrases for each intent. For other names, set '
            f"{option('text_column')} and {option('label_column')}."
        )


def _flat(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _phrases(value: Any) -> list[str] | None:
    """The texts in a list of phrases, or in Rasa's block of "- " lines. None if it is neither."""
    if isinstance(value, str) and value.lstrip().startswith("-"):
        value = [line.strip().removeprefix("-") for line in value.splitlines() if line.strip()]
    if not isinstance(value, list):
        return None
    texts = []
    for item in value:
        if (
            isinstance(item, dict)
            and "text" in item
            and not any(rank(key, LABEL_NAMES) is not None for key in item.keys() - {"type"})
        ):
            item = item["text"]
        elif isinstance(item, dict) and isinstance(chunks := item.get("data", item.get("parts")), list):
            item = "".join(str(chunk.get("text", "")) for chunk in chunks if isinstance(chunk, dict))
        if not _flat(item):
            return None
        texts.append(_ENTITY.sub(r"\1", cell_text(item)))
    return texts


def _examples(group: Any, options: Options) -> list[str] | None:
    """The phrases that one intent's mapping lists under a usual name."""
    for key, value in group.items() if isinstance(group, dict) else []:
        named = key == options.text_column if options.text_column else rank(key, TEXT_NAMES) is not None
        # A lone string that starts with a dash is a record's text, unless it is Rasa's `examples`.
        if named and (key == "examples" or not _flat(value)) and (phrases := _phrases(value)) is not None:
            return phrases
    return None


def _add_groups(groups: list[tuple[str, list[str]]], found: Found) -> bool:
    for intent, phrases in groups:
        if not phrases:
            found.notes.append(f"The intent {intent!r} lists no phrases.")
        for number, phrase in enumerate(phrases, start=1):
            found.add(phrase, cell_text(intent), f"phrase {number} of {intent!r}")
    return any(phrases for _, phrases in groups)


def _record(record: dict[str, Any]) -> dict[str, Any]:
    """A record's plain values, with those of {"intent": {"name": ...}} and of one-item lists brought up."""
    cells: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            cells |= {f"{key}.{inner}": item for inner, item in value.items() if _flat(item)}
        elif _flat(value) or (len(value) == 1 and _flat(value[0])):
            cells[key] = value if _flat(value) else value[0]
    return cells


def _read_table(
    header: list[str] | None, rows: list[Any], options: Options, found: Found, sure: bool
) -> bool:
    """Read rows that may be the data. Unless `sure`, the header must name both columns."""
    if not sure and (names_found(header, options) < 2 if header else len(rows[0]) != 2):
        return False
    numbered = [(n, [cell_text(v) if _flat(v) else "" for v in row]) for n, row in enumerate(rows, start=1)]
    found.incomplete += [f"record {n}" for n, cells in numbered if not any(cells)]
    settled = replace(options, header=True if header else options.header, layout="rows")
    read_rows([(0, header), *numbered] if header else numbered, settled, found, "record")
    return True


def _read_list(items: list[Any], options: Options, found: Found, sure: bool) -> bool:
    if items and all(isinstance(item, list) for item in items):
        return _read_table(None, items, options, found, sure)
    if not any(isinstance(item, dict) for item in items):
        return False
    records = [item if isinstance(item, dict) else {} for item in items]
    if not any(_examples(record, options) is not None for record in records):
        records = [_record(record) for record in records]
        header = list(dict.fromkeys(key for record in records for key in record))[:200]
        return bool(header) and _read_table(
            header, [[r.get(k) for k in header] for r in records], options, found, sure
        )
    groups = []
    for record in records:
        keys = [k for k in record if _flat(record[k]) and rank(k, LABEL_NAMES) is not None and k != "type"]
        keys = [*sorted(keys, key=lambda k: rank(k, LABEL_NAMES) or 0), "name", "displayName"]
        keys = [str(options.label_column)] if options.label_column else keys
        name = next((record[k] for k in keys if k in record), None)
        if name is not None:
            groups.append((cell_text(name), _examples(record, options) or []))
        elif not record.keys() & {"synonym", "regex", "lookup"}:  # Rasa's entities hold no utterances
            groups.append(("", _examples(record, options) or [""]))
    return any(name for name, _ in groups) and _add_groups(groups, found)


def _read(value: Any, options: Options, found: Found, path: str) -> bool:
    """Add what `value` holds to `found`, and say whether it held anything."""
    if isinstance(value, list):
        return _read_list(value, options, found, sure=not path)
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):  # pandas's "split"
        return _read_table([str(name) for name in value["columns"]], value["data"], options, found, False)
    inner = {key: item for key, item in value.items() if not _flat(item)}
    columns = {key: list(item.values()) if isinstance(item, dict) else item for key, item in inner.items()}
    if names_found(list(inner), options) == 2 and all(
        _flat(x) for column in columns.values() for x in column
    ):
        if len({len(column) for column in columns.values()}) > 1:
            raise InputError(
                f"its lists {', '.join(columns)} differ in length. Give each one entry an utterance."
            )
        return _read_table(list(columns), list(zip(*columns.values())), options, found, True)
    if len(inner) > 1 and all(key.isdigit() and isinstance(item, dict) for key, item in inner.items()):
        return _read_list(list(inner.values()), options, found, sure=not path)

    listed = {key: _examples(item, options) for key, item in inner.items()}
    if len(inner) > 1 and None not in listed.values():
        return _add_groups([(key, phrases or []) for key, phrases in listed.items()], found)

    holders = {}
    for key, item in inner.items():
        if _read(item, options, part := Found(), f"{path}{key}."):
            holders[key] = part
    if len(holders) > 1 and not all(key.lower() in SPLIT_NAMES for key in holders):
        names = ", ".join(path + key for key in list(holders)[:20])
        raise InputError(f"several keys hold utterances: {names}. Set {option('key')}.")
    for key, part in holders.items():
        found.extend(part, key)
    if holders:
        return True
    lists = {key: _phrases(item) if isinstance(item, list) else listed[key] for key, item in inner.items()}
    groups = [(key, phrases) for key, phrases in lists.items() if phrases is not None]
    # Deeper down, lists of strings are usually settings, unless their key says otherwise.
    plausible = not path or re.search("intent|data|example|utterance|phrase|train|test|val", path.lower())
    phrased = len(groups) > 1 or any(" " in text for _, texts in groups for text in texts)
    if not (plausible and phrased) or len(groups) < len(lists):
        return False
    return _add_groups(groups, found)
