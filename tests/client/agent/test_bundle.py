import ast
import io
import subprocess
import sys
import zipfile

from runyard.agent.bundle import build_zipapp


def members():
    with zipfile.ZipFile(io.BytesIO(build_zipapp())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_another_process_builds_the_same_bytes():
    build = "import sys, runyard.agent.bundle as b; sys.stdout.buffer.write(b.build_zipapp())"
    assert subprocess.check_output([sys.executable, "-I", "-c", build]) == build_zipapp()


def test_bundle_is_python_38_without_the_cli_and_fits_a_config_map():
    sources = {name: source for name, source in members().items() if name.endswith(".py")}
    for source in sources.values():
        ast.parse(source, feature_version=(3, 8))
    assert "runyard/sdk.py" in sources
    assert not [name for name in sources if "cli" in name]
    assert len(build_zipapp()) < 950_000  # Kubernetes allows 1 MiB, counted before base64.


def test_bytecode_is_used(agent, server):
    agent.run(agent.python("import runyard.sdk; print(runyard.sdk.__file__)"))
    assert server.lines == [f"{agent.root}/agent.pyz/runyard/sdk.pyc"]


def test_bytecode_of_another_python_gives_way_to_the_source(agent, server):
    with zipfile.ZipFile(agent.root / "agent.pyz", "w") as archive:
        for name, content in members().items():
            archive.writestr(name, b"\x01\x01" + content[2:] if name.endswith(".pyc") else content)
    agent.run(agent.python("import runyard.sdk; print(runyard.sdk.__file__)"))
    assert server.lines == [f"{agent.root}/agent.pyz/runyard/sdk.py"]


def test_server_can_import_the_format_alone():
    show = (
        "import sys, runyard.agent.wire; print(*(m for m in sys.modules if m.startswith('runyard.agent.')))"
    )
    assert subprocess.check_output([sys.executable, "-c", show], text=True).split() == ["runyard.agent.wire"]
