"""Serves Plotly's script from its wheel, so that the project keeps no copy."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.contrib.staticfiles.finders import BaseFinder
from django.core.files.storage import FileSystemStorage

_FILE = "plotly.min.js"


@cache
def plotly_script() -> str:
    """Its name among the static files. The version in it lets browsers keep it for good."""
    return f"vendor/plotly-{version('plotly')}/{_FILE}"


class _PlotlyStorage(FileSystemStorage):
    @property
    def prefix(self) -> str:
        """What Django and WhiteNoise put before the names that a finder lists."""
        return plotly_script().removesuffix(f"/{_FILE}")


class PlotlyFinder(BaseFinder):
    def __init__(self) -> None:
        package = find_spec("plotly")  # importing it would cost start-up time and memory
        assert package and package.origin, "plotly is a dependency"
        self.storage = _PlotlyStorage(Path(package.origin).with_name("package_data"))

    def check(self, **options: Any) -> list[Any]:
        return []

    def find(self, path: str, find_all: bool = False, **options: Any) -> Any:
        if path != plotly_script():
            return []
        return [self.storage.path(_FILE)] if find_all else self.storage.path(_FILE)

    def list(self, ignore_patterns: Any) -> Iterator[tuple[str, Any]]:
        yield _FILE, self.storage
