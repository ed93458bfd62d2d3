"""Runyard as users get it: in a virtualenv of its own, with no checkout to fall back on."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

CHECKOUT = Path(__file__).parents[2]

pytestmark = [pytest.mark.services, pytest.mark.timeout(900)]


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree as a commit, so that the test does not depend on what has been committed."""
    copy = tmp_path / "repository"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=CHECKOUT).splitlines():
        if (CHECKOUT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(CHECKOUT / name, copy / name)
    run("git", "init", "-q", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "All", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Of one virtualenv for both sources, so that the dependencies are installed once."""
    venv = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", venv)
    return venv / "bin"


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.full)])
def test_installed_server_runs_a_job_and_styles_its_pages(source, repository, programs, tmp_path, new_server):
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", repository)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    run(programs / "pip", "uninstall", "--yes", "runyard-server")
    run(programs / "pip", "install", "--no-compile", "-c", CHECKOUT / "requirements.txt", requirement)
    shutil.rmtree(repository)

    server = new_server(program=programs / "runyard-server", migrated=False)
    job = server.launch("python -c 'import runyard; runyard.log({\"loss\": 0.5})'")
    server.wait(job, "succeeded")
    assert server.series(job, "loss")["value"] == [0.5]
    assert "launch" in run(programs / "runyard", "--help", cwd=tmp_path)

    with httpx.Client(base_url=server.url, follow_redirects=True, trust_env=False) as browser:
        store, run_page = browser.get(server.sign_in_link()), browser.get(f"/runs/{job}")
        assert "Fashion-MNIST" in store.text
        assets = set(re.findall(r'"(/static/[^"]+)"', store.text + run_page.text))
        assert all(any(name in asset for asset in assets) for name in ("runyard.css", "htmx", "plotly"))
        for asset in assets:
            response = browser.get(asset)
            assert (response.status_code, "html" in response.headers["content-type"]) == (200, False), asset
