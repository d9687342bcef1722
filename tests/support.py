"""Runs the real commands, and makes small cohorts for them."""

import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from tests.warm.programs import can_fork, warm_programs

CHECKOUT = Path(__file__).parents[1]
SHARED = CHECKOUT.parent / "shared" / "data"
needs_real_data = pytest.mark.skipif(not SHARED.is_dir(), reason="no real data at ../shared/data")


class Shell:
    """`run` uses the programs of tests/warm, unless `cold`. `start` starts them as a user does."""

    def __init__(self, folder, cold=False):
        self.folder, self.cold = Path(folder), cold

    def start(self, *command, warm=False, **options):
        path = [sysconfig.get_path("scripts"), os.environ["PATH"]]
        if warm:
            path.insert(0, str(warm_programs()))
        variables = os.environ | {"PATH": os.pathsep.join(path), "COLUMNS": "80"}
        for role in ("AUTHOR", "COMMITTER"):
            variables |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.org"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            map(str, command), cwd=self.folder, env=variables, **pipes, **options
        )

    def run(self, *command, status=0):
        warm = command[0] in ("bench", "dvc") and not self.cold and can_fork()
        process = self.start(*command, warm=warm)
        out, err = process.communicate()
        assert "Traceback" not in err, err
        assert process.returncode == status if status is not None else process.returncode, out + err
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def bench(self, *arguments, status=0):
        return self.run("bench", *arguments, status=status)

    def rows(self, *arguments):
        return json.loads(self.bench(*arguments, "--format", "json").stdout)

    def query(self, sql):
        return self.rows("query", sql)

    def board(self, *arguments):
        return {row["name"]: row for row in self.rows("leaderboard", *arguments)}

    def repro(self, *targets):
        """The stages that ran."""
        return stages_run(self.run("dvc", "repro", *targets).stdout)

    def failed_repro(self, *targets):
        return self.run("dvc", "repro", *targets, status=None).stderr

    def candidate(self, name, features="strong", head="softmax", extra=""):
        file = self.folder / f"candidate-{len(list(self.folder.glob('candidate-*')))}.yaml"
        encoder = f"{{features: {features}}}"
        file.write_text(f"name: {json.dumps(name)}\nencoder: {encoder}\nhead: {head}\n{extra}")
        return file

    def edit(self, name, old, new):
        file = self.folder / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))


def stages_run(output):
    return re.findall(r"Running stage '(.+?)'", output)


def feature_workspace(folder, *options):
    """72 samples of 36 patients in three grades, with `strong` and `weak` folders of features."""
    random = np.random.default_rng(0)
    lines = ["sample,patient,label"]
    for name in ("strong", "weak"):
        (folder / name).mkdir()
    for number in range(72):
        sample, grade = f"s.{number:02}", number // 2 % 3
        lines.append(f"{sample},p{number // 2},G{grade + 1}")
        for name, signal in (("strong", 1.0), ("weak", 0.1)):
            np.save(folder / name / f"{sample}.npy", random.normal(signal * grade, 1, 6))
    (folder / "labels.csv").write_text("\n".join(lines) + "\n")
    shell = Shell(folder)
    shell.bench("init", ".", "--table", "labels.csv", "--classes", "G1,G2,G3", *options)
    return shell


def noise_image(path, seed, size=(32, 32)):
    from PIL import Image

    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(0, 200, (size[1], size[0], 3), np.uint8)
    Image.fromarray(pixels).save(path)
