"""Turns one Alpaca or ShareGPT row into a conversation, by LlamaFactory's rules."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

ALPACA = {"prompt": "instruction", "query": "input", "response": "output"}
SHAREGPT = {"messages": "conversations"}
SHAREGPT_TAGS = {
    "role_tag": "from",
    "content_tag": "value",
    "user_tag": "human",
    "assistant_tag": "gpt",
    "system_tag": "system",
    "observation_tag": "observation",
    "function_tag": "function_call",
}
OPENAI_TAGS = SHAREGPT_TAGS | {
    "role_tag": "role",
    "content_tag": "content",
    "user_tag": "user",
    "assistant_tag": "assistant",
    "observation_tag": "tool",
}
UNSUPPORTED = {
    "tools": "tool calls",
    "images": "images",
    "videos": "videos",
    "audios": "sounds",
    "chosen": "preference pairs",
    "rejected": "preference pairs",
    "kto_tag": "KTO labels",
}


class BadRow(Exception):
    pass


class Message(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True)
class Layout:
    """`columns` and `tags` as in dataset_info.json. Alpaca rows have no tags."""

    columns: Mapping[str, str]
    tags: Mapping[str, str] | None = None


def layout_of(row: Mapping[str, Any]) -> Layout:
    """For a row that no dataset_info.json describes."""
    either = {name: name for name in ("system", *UNSUPPORTED)}
    for key in ("conversations", "messages"):
        if (turns := row.get(key)) is not None:
            has_roles = isinstance(turns, list) and any(isinstance(t, dict) and "role" in t for t in turns)
            return Layout(either | {"messages": key}, OPENAI_TAGS if has_roles else SHAREGPT_TAGS)
    return Layout(either | ALPACA | {"history": "history"})


def messages_of(row: Mapping[str, Any], layout: Layout) -> tuple[Message, ...]:
    for column, what in UNSUPPORTED.items():
        if (key := layout.columns.get(column)) and row.get(key) not in (None, "", [], "[]"):
            raise BadRow(f'it has "{key}", and {what} are not supported')
    if layout.tags is None:
        messages = list(alpaca_turns(row, layout.columns))
    else:
        messages = sharegpt_turns(row, layout.columns["messages"], layout.tags)
    if messages[0].role != "system" and (system := optional_text(row, layout.columns.get("system"))):
        messages.insert(0, Message("system", system))
    return tuple(messages)


def alpaca_turns(row: Mapping[str, Any], columns: Mapping[str, str]) -> Iterator[Message]:
    if (key := columns.get("history")) and (history := row.get(key)):
        if not (isinstance(history, list) and all(isinstance(p, list) and len(p) == 2 for p in history)):
            raise BadRow(f'"{key}" must be a list of [question, answer] pairs')
        for question, answer in history:
            yield Message("user", text(question, f'a question in "{key}"'))
            yield Message("assistant", text(answer, f'an answer in "{key}"'))
    parts = [optional_text(row, columns.get(column)) for column in ("prompt", "query")]
    if not "".join(parts).strip():
        required(row, asked := columns.get("prompt") or columns["query"])
        raise BadRow(f'"{asked}" is empty')
    yield Message("user", "\n".join(filter(None, parts)))
    yield Message("assistant", text(required(row, columns["response"]), f'"{columns["response"]}"'))


def sharegpt_turns(row: Mapping[str, Any], key: str, tags: Mapping[str, str]) -> list[Message]:
    turns = required(row, key)
    if not (turns and isinstance(turns, list) and all(isinstance(turn, dict) for turn in turns)):
        raise BadRow(f'"{key}" must be a list of messages, but is {shown(turns)}')
    messages: list[Message] = []
    for number, turn in enumerate(turns, start=1):
        which = f"message {number}"
        speaker = text(required(turn, tags["role_tag"], which), f"the speaker of {which}")
        if turn.get("tool_calls") or speaker in (tags.get("observation_tag"), tags.get("function_tag")):
            raise BadRow(f"{which} belongs to a tool call, and tool calls are not supported")
        content = required(turn, tags["content_tag"], which)
        if number == 1 and speaker == tags.get("system_tag"):
            messages += [Message("system", text(content, which))] if content else []
            continue
        role = "assistant" if messages and messages[-1].role == "user" else "user"
        if speaker != (expected := tags[f"{role}_tag"]):
            raise BadRow(f'{which} is from {shown(speaker)}, but it is the turn of "{expected}"')
        messages.append(Message(role, text(content, which)))
    if not messages or messages[-1].role != "assistant":
        raise BadRow(f'the last message must be from "{tags["assistant_tag"]}"')
    return messages


def required(holder: Mapping[str, Any], key: str, which: str = "the row") -> Any:
    if key not in holder:
        raise BadRow(f'{which} has no "{key}". Its keys are: {", ".join(holder) or "none"}')
    return holder[key]


def optional_text(row: Mapping[str, Any], key: str | None) -> str:
    if key is None or row.get(key) is None:
        return ""
    return text(row[key], f'"{key}"', may_be_empty=True)


def text(value: object, which: str, *, may_be_empty: bool = False) -> str:
    if not isinstance(value, str):
        raise BadRow(f"{which} is {shown(value)}, not text")
    if not (may_be_empty or value.strip()):
        raise BadRow(f"{which} is empty")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise BadRow(f"{which} has half of a character, {shown(value[error.start])}") from None
    return value


def shown(value: object) -> str:
    written = json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
    return written if len(written) <= 40 else f"{written[:40]}…"
