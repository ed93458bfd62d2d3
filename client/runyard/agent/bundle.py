"""Packs the agent and the SDK into the one file that a backend hands to each replica."""

from __future__ import annotations

import functools
import importlib.util
import io
import marshal
import zipfile
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
UNCHECKED_HASH = (1).to_bytes(4, "little")
# Later versions of the format share objects by their reference counts, which differ between processes.
STABLE_MARSHAL_VERSION = 2


@functools.lru_cache(maxsize=None)
def build_zipapp() -> bytes:
    """The same sources and interpreter always give the same bytes. Deflated, to fit in a ConfigMap."""
    modules = sorted([*PACKAGE.glob("*.py"), *(PACKAGE / "agent").rglob("*.py")])
    sources = {path.relative_to(PACKAGE.parent).as_posix(): path.read_bytes() for path in modules}
    sources["__main__.py"] = sources["runyard/agent/__main__.py"]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, source in sources.items():
            archive.writestr(zipfile.ZipInfo(name), source, zipfile.ZIP_DEFLATED)
            archive.writestr(zipfile.ZipInfo(name + "c"), _bytecode(name, source), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _bytecode(name: str, source: bytes) -> bytes:
    """Other versions of Python see a foreign magic number and use the source."""
    code = marshal.dumps(compile(source, name, "exec", dont_inherit=True, optimize=0), STABLE_MARSHAL_VERSION)
    return importlib.util.MAGIC_NUMBER + UNCHECKED_HASH + importlib.util.source_hash(source) + code
