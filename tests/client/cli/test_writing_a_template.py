import re
import shlex
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[3] / "docs/writing-a-template.md").read_text().split("## A built-in")[0]


@pytest.mark.slow
def test_the_manuals_template_is_published_and_learns(stranger, new_server):
    server = new_server()
    cli = stranger.use(server.url, server.token, server.project)
    cli.write(dict(re.findall(r"```\w+\n(?:#|<!--) (\w+\.\w+).*?\n(.*?)```", PAGE, re.DOTALL)))
    trying, publishing, launching = re.findall(r"^runyard (.*)", PAGE, re.MULTILINE)
    cli(*shlex.split(trying))
    slug = re.match(r"(\S+) lists version 1", cli(*shlex.split(publishing)).stdout)[1]
    cli(*shlex.split(launching.replace("SLUG", slug)))

    run = server.get("/runs")["results"][0]
    assert (run["template"], run["state"]) == (slug, "succeeded")
    assert server.series(run["id"], "loss")["count"] == 300
    assert float(server.outputs(run["id"])["model/slope.txt"]) == pytest.approx(3, abs=0.01)
