"""Values as people read them."""

import json
from datetime import datetime
from typing import Any


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size_text(size: float) -> str:
    if size < 1024:
        return f"{size:.0f} B"
    for unit in ("KiB", "MiB", "GiB"):
        if (size := size / 1024) < 1024:
            return f"{size:.1f} {unit}"
    return f"{size / 1024:.1f} TiB"


def duration_text(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def local_time(timestamp: str) -> datetime:
    return datetime.fromisoformat(timestamp.replace("Z", "+00:00")).astimezone()


def parameter_lines(parameters: dict[str, Any]) -> list[str]:
    """As JSON, which shows the type: "007" is not 7."""
    return [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in parameters.items()]


def run_label(run: dict[str, Any]) -> str:
    return f"{run['name']} #{run['number']}"
