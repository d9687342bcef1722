"""`python -m tests.workspaces.make` saves a workspace as this version writes it.

Run it for each release, and keep the earlier ones: test_versions.py opens them all.
"""

import json
import shutil
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks.tiny_study import register_study
from tests.support import CHECKOUT

ANSWERS = "answers.json"
OWN_HEAD = """import bench


class Plain(bench.Link):
    def log_probabilities(self, logits):
        return logits.log_softmax(-2)
"""


def answers(shell):
    return {
        "board": shell.rows("leaderboard"),
        "comparison": shell.rows("compare", "stain", "given"),
        "predictions": shell.query(
            "SELECT name, sample, predicted, score FROM predictions ORDER BY name, sample"
        ),
    }


def predicted(shell):
    return {"exported": shell.rows("predict", "model", "images/s0.png", "images/s1.png")}


def anonymous(member):
    return member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        shell = register_study(study := Path(scratch, "study"))
        (study / "own.py").write_text(OWN_HEAD)
        own = shell.candidate("own", "vectors", "own:Plain", "grid: {C: 1, dropout: 0}")
        shell.bench("submit", "--no-run", own)
        shell.repro()
        shell.bench("export", "stain", "-o", "model")
        (study / ANSWERS).write_text(json.dumps(answers(shell) | predicted(shell)))
        for local in (".git", ".dvc/tmp"):
            shutil.rmtree(study / local)
        for file in filter(Path.is_file, study.rglob("*")):
            assert not any(str(path).encode() in file.read_bytes() for path in (scratch, CHECKOUT))
        archive = Path(__file__).with_name(f"{version('foldwise')}.tar.xz")
        with tarfile.open(archive, "w:xz") as packed:
            packed.add(study, "study", filter=anonymous)
    print(f"{archive}: {archive.stat().st_size:,} bytes")
