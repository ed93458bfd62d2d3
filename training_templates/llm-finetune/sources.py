"""Finds a dataset's files, with or without LlamaFactory's dataset_info.json, and reads their rows."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rows import ALPACA, SHAREGPT, SHAREGPT_TAGS, UNSUPPORTED, Layout, shown

from common.jsonl import DataError, read_rows

INFO = "dataset_info.json"
REMOTE_KEYS = ("hf_hub_url", "ms_hub_url", "om_hub_url", "script_url", "cloud_file_name")
ENTRY_KEYS = ("file_name", "formatting", "columns", "tags", "num_samples", "ranking")
COLUMNS = (*ALPACA, *SHAREGPT, "history", "system", *UNSUPPORTED)
SPACE = re.compile(r"[ \t\r\n]*")


@dataclass(frozen=True)
class Source:
    name: str
    files: list[Path]
    layout: Layout | None = None  # None: each row shows its own
    num_samples: int | None = None
    named_columns: tuple[str, ...] = ()


def find_sources(path: Path, names: list[str], notes: list[str]) -> list[Source]:
    """Those of `names`, or all. A name is an entry of dataset_info.json, or a file without its ending."""
    if not path.exists():
        raise DataError(f"There is no {path}. Mount the dataset, and set data_dir to its path.")
    info = path if path.name == INFO else path / INFO
    if info.is_file():
        entries = parsed(info, read_text(info))
        if not (entries and isinstance(entries, dict)):
            raise DataError(f"{info} must be an object that has an entry for each dataset.")
        return [described(info, name, entries[name], notes) for name in chosen(list(entries), names, info)]
    files: dict[str, list[Path]] = {}
    for file in data_files(path, notes):
        name = file.name if file == path else file.relative_to(path).as_posix()
        files.setdefault(name.rpartition(".")[0], []).append(file)
    return [Source(name, files[name]) for name in chosen(list(files), names, path)]


def chosen(present: list[str], names: list[str], where: Path) -> list[str]:
    if missing := [name for name in names if name not in present]:
        raise DataError(f'{where} has no dataset "{missing[0]}". It has: {", ".join(present)}.')
    return list(dict.fromkeys(names)) or present


def data_files(path: Path, notes: list[str]) -> list[Path]:
    files = [path] if path.is_file() else sorted(file for file in path.rglob("*") if file.is_file())
    files = [file for file in files if not any(p.startswith(".") for p in file.relative_to(path).parts)]
    readable = [file for file in files if file.suffix.lower() in (".json", ".jsonl")]
    others = ", ".join(file.name for file in files if file not in readable)
    if not readable:
        raise DataError(f"Only .json and .jsonl files are supported, and {path} has {others or 'no files'}.")
    if nested := [file for file in readable if file.name == INFO]:
        raise DataError(f"{nested[0]} is in a subfolder. Set data_dir to that folder.")
    if others:
        notes.append(f"Not read, as only .json and .jsonl files are supported: {others}.")
    return readable


def described(info: Path, name: str, entry: Any, notes: list[str]) -> Source:
    where = f'{info}, entry "{name}"'
    if not isinstance(entry, dict):
        raise DataError(f'{where}: it must be an object, such as {{"file_name": "rows.json"}}.')
    for key in (*REMOTE_KEYS, "ranking"):
        if entry.get(key):
            raise DataError(
                f'{where}: "{key}" is not supported, only conversations in local files. '
                "The parameter dataset chooses among the entries."
            )
    notes += [f'{where}: "{key}" has no effect.' for key in entry if key not in ENTRY_KEYS]
    if not isinstance(file_name := entry.get("file_name"), str):
        raise DataError(f'{where}: it needs a "file_name".')
    if not (path := info.parent / file_name).exists():
        raise DataError(f"{where}: there is no {path}.")
    count = entry.get("num_samples")
    if count is not None and (type(count) is not int or count < 1):
        raise DataError(f'{where}: "num_samples" is {shown(count)}, not a whole number above 0.')
    layout = layout_in(entry, where)
    named = tuple(layout.columns.values()) if "columns" in entry else ()
    return Source(name, data_files(path, notes), layout, count, named)


def layout_in(entry: dict[str, Any], where: str) -> Layout:
    def names(group: str, defaults: dict[str, str], known: tuple[str, ...], *needed: str) -> dict[str, str]:
        given = entry.get(group, defaults)
        if not (isinstance(given, dict) and all(isinstance(name, str | None) for name in given.values())):
            raise DataError(f'{where}: "{group}" must be an object whose values are names.')
        if unknown := [key for key in given if key not in known]:
            raise DataError(f'{where}: "{group}" cannot have "{unknown[0]}", only: {", ".join(known)}.')
        if missing := [key for key in needed if not given.get(key)]:
            raise DataError(f'{where}: "{group}" lacks "{missing[0]}". Once it is given, it has no defaults.')
        return {key: name for key, name in given.items() if name}

    formatting = entry.get("formatting", "alpaca")
    if formatting == "alpaca":
        columns = names("columns", ALPACA, COLUMNS, "response")
        if not columns.keys() & {"prompt", "query"}:
            raise DataError(f'{where}: "columns" lacks "prompt". Once it is given, it has no defaults.')
        return Layout(columns)
    if formatting in ("sharegpt", "openai"):
        needed = ("role_tag", "content_tag", "user_tag", "assistant_tag")
        tags = names("tags", SHAREGPT_TAGS, tuple(SHAREGPT_TAGS), *needed)
        return Layout(names("columns", SHAREGPT, COLUMNS, "messages"), tags)
    raise DataError(f'{where}: "formatting" is {shown(formatting)}, not alpaca, sharegpt or openai.')


def numbered_rows(path: Path) -> Iterator[tuple[int, Any]]:
    """Each row with the line on which it begins. Arrays and JSON lines are saved under both endings."""
    with path.open("rb") as file:
        is_array = file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
    return array_rows(path) if is_array else read_rows(path)


def array_rows(path: Path) -> Iterator[tuple[int, Any]]:
    text = read_text(path)
    decoder, line, counted, end = json.JSONDecoder(), 1, 0, 0
    for row in parsed(path, text):
        start = after_space(text, after_space(text, end) + 1)  # past "[" or ","
        _, end = decoder.raw_decode(text, start)
        line, counted = line + text.count("\n", counted, start), start
        yield line, row


def after_space(text: str, position: int) -> int:
    return match.end() if (match := SPACE.match(text, position)) else position


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path}, line {line}: it is not UTF-8. Save the file as UTF-8.") from None


def parsed(path: Path, text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise DataError(f"{place}: it is not JSON ({error.msg}).") from None
