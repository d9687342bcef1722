"""What must be the same on the client and on every worker."""

import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

from bench.compute.cluster.errors import ClusterError
from bench.compute.files import digest, file_digest

_LIBRARIES = ("torch", "torchvision", "timm", "numpy", "scipy", "pillow", "polars", "distributed")


@cache
def versions() -> dict[str, str]:
    """Noted once, since a worker keeps the code that it loaded even after an upgrade."""
    package = Path(__file__).parents[2]
    code = {f.relative_to(package).as_posix(): file_digest(f) for f in package.rglob("*.py")}
    return {
        "foldwise": f"{version('foldwise')} (code {digest(code)[:8]})",
        "Python": "{}.{}".format(*sys.version_info),
        # A build for the CPU and one for CUDA differ only after the plus.
        **{name: version(name).partition("+")[0] for name in _LIBRARIES},
    }


def require_versions(worker: str, theirs: dict[str, str], clients: dict[str, str]) -> None:
    if differences := [
        f"{name} {theirs.get(name)}, not {own}"
        for name, own in clients.items()
        if theirs.get(name) != own
    ]:
        raise ClusterError(
            f"The worker {worker} runs another version: {'; '.join(differences)}. "
            "Start the workers again, from the environment that runs `bench`."
        )
