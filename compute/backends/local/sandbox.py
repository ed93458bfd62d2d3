"""What a local process can see, as a bubblewrap command line."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from django.conf import settings

from compute.backends.local.passthrough import named_files, passed_variables
from compute.models import HostFolder

INTERPRETER = Path(sys.base_prefix, "bin", f"python{sys.version_info.major}.{sys.version_info.minor}")
# Paths that a replica gets from Runyard, which no host folder may cover.
RESERVED = tuple(map(Path, ("/opt/ml", "/opt/runyard", "/proc", "/sys", "/dev")))

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys")
_FROM_ETC = (
    *("alternatives", "ld.so.cache", "localtime", "os-release", "passwd", "group", "mime.types", "fonts"),
    *("resolv.conf", "hosts", "host.conf", "gai.conf", "nsswitch.conf", "protocols", "services"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates"),
    *("pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem", "crypto-policies"),
)
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-cgroup-try", "--cap-drop", "ALL"),
    *("--as-pid-1", "--die-with-parent", "--new-session"),
)


@dataclass(frozen=True)
class Mount:
    """A folder or file of ours, and where a sandboxed process finds it."""

    host: Path
    inside: str
    writable: bool = False

    @property
    def path(self) -> str:
        """As the process sees it."""
        return str(self.host) if why_no_sandbox() else self.inside


@cache
def why_no_sandbox() -> str | None:
    if not shutil.which(settings.BUBBLEWRAP):
        return "bubblewrap is not installed"
    trial = subprocess.run(
        [*_command([], [], []), INTERPRETER, "-I", "-S", "-c", ""], capture_output=True, text=True, env={}
    )
    return f"bubblewrap cannot run here ({trial.stderr.strip()})" if trial.returncode else None


def sandboxed(
    mounts: Sequence[Mount], shown: Iterable[Path], devices: Iterable[str] = (), host_name: str | None = None
) -> list[str]:
    """What to put before a command. `shown` are host paths to see, read-only, where they are."""
    naming = ["--unshare-uts", "--hostname", host_name[-63:]] if host_name else []
    return [] if why_no_sandbox() else [*_command(mounts, shown, devices), *naming]


def why_not_mountable(path: str) -> str | None:
    """What stands in the way of a job's own mount. It may hide a host folder, but not lie inside one."""
    place, python = Path(path), Path(sys.base_prefix)
    if why_no_sandbox():
        return None
    if place.is_relative_to(python) or python.is_relative_to(place):
        return f"the Python that runs use is in {python}"
    shown = [*named_files(passed_variables()), *map(Path, HostFolder.objects.values_list("path", flat=True))]
    return next((f"it lies inside the host folder {each}" for each in shown if each in place.parents), None)


def private_folders() -> list[Path]:
    """Where the server keeps what no job may read."""
    folders = [settings.HOME, settings.CACHE_DIR]
    database = settings.DATABASES["default"]
    if "sqlite" in str(database["ENGINE"]) and os.path.isabs(str(database["NAME"])):
        folders.append(Path(str(database["NAME"])).parent)
    if settings.STORAGE_FOLDER:
        folders.append(settings.STORAGE_FOLDER)
    return sorted({folder.resolve() for folder in folders})


def _command(mounts: Sequence[Mount], shown: Iterable[Path], devices: Iterable[str]) -> list[str]:
    words = [shutil.which(settings.BUBBLEWRAP) or "", *_ISOLATION, "--proc", "/proc", "--dev", "/dev"]
    for device in devices:
        words += ["--dev-bind-try", device, device]
    # Ours first: a host folder may lie inside one of them, such as /tmp.
    for mount in mounts:
        words += ["--bind" if mount.writable else "--ro-bind", str(mount.host), mount.inside]
    system = [*map(Path, _SYSTEM), *(Path("/etc", name) for name in _FROM_ETC), Path(sys.base_prefix)]
    private = private_folders()
    for path in _outermost([*system, *shown]):
        real = path.resolve()
        if any(real.is_relative_to(folder) for folder in private):
            continue
        words += ["--ro-bind-try", str(real), str(path)]
        for folder in _outermost(private):
            if folder.is_relative_to(real) and folder.exists():
                words += ["--tmpfs", str(path / folder.relative_to(real))]
    return words


def _outermost(paths: Iterable[Path]) -> list[Path]:
    """A path inside another is visible already, and mounting it again would undo what hides the server."""
    unique = set(paths)
    return sorted(path for path in unique if unique.isdisjoint(path.parents))
