import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_build_is_sent_what_the_wheel_needs_and_nothing_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    sources = [*wheel["packages"], *wheel["force-include"], project["project"]["readme"]]
    patterns = re.findall(r"^[^#\n].*", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    sent = {pattern[1:] for pattern in patterns if pattern.startswith("!")}

    assert patterns[0] == "*"
    assert sent == {"pyproject.toml", "requirements.txt", *(Path(source).parts[0] for source in sources)}
