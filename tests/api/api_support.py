"""Runs commands and stages in this process, which saves starting Python and torch for each."""

import contextlib
import io
import json
import os
import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from unittest import mock

from bench.cli.main import app
from bench.workspace.registry import Registry
from bench.workspace.runs import Run
from bench.workspace.stages.splits import load_audited
from tests.support import CHECKOUT


def run_stages(workspace, *targets, **variables):
    """In the place of `pipeline.reproduce`."""

    def run(stage, *slug):
        with mock.patch.dict(os.environ, variables):
            import_module(f"bench.workspace.stages.{stage}").run(workspace, *slug)

    for stage in ("inventory", "manifest", "splits"):
        run(stage)
    registry, split_hash = Registry.load(workspace), load_audited(workspace).split_hash
    for slug in registry.feature_sets:
        run("features", slug)
    for slug in registry.candidates:
        job = Run(workspace, slug)
        if not job.results.record.items() >= job.input_hashes(split_hash).items():
            run("evaluate", slug)
    for stage, _, slug in (target.partition("@") for target in targets):
        if slug:
            run(stage, slug)
    run("board")
    return True


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert not app(list(map(str, arguments)), standalone_mode=False)
    return out.getvalue()


def rows(*arguments):
    return json.loads(command(*arguments, "--format", "json"))


def follow(page, folder):
    """Saves a page's files, and runs its shell and Python blocks. Returns where it ends up."""
    text, session = (CHECKOUT / "docs" / page).read_text(), {}
    blocks = re.findall(r"(?:this as\s+`([^`]+)`[^`]*?)?```(\w+)\n(.*?)```", text, re.DOTALL)
    assert 2 * len(blocks) == text.count("```") > 0
    for file, language, block in blocks:
        if file:
            (folder / file).write_text(block)
        elif language == "python":
            with contextlib.chdir(folder):
                exec(block, session)
        else:
            assert language == "sh"
            for line in block.splitlines():
                folder = _shell(line, folder)
    return folder, session


def _shell(line, folder):
    program, *arguments = shlex.split(line)
    with contextlib.chdir(folder):
        if program == "cd":
            return Path(arguments[0]).resolve()
        if program == "bench":
            command(*arguments)
        elif program == "python":
            before, sys.argv = sys.argv, arguments
            exec(Path(arguments[0]).read_text(), {"__name__": "__main__"})
            sys.argv = before
        else:
            subprocess.run(line, shell=True, check=True)
    return folder
