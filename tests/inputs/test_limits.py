import json
import os
import subprocess
import sys

import pytest

from bench.spec import limits
from tests.support import CHECKOUT


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to its caps")
def test_past_each_limit_comes_a_refusal_within_caps_on_memory_and_time(tmp_path):
    # Each thread reserves address space, so the cap would otherwise depend on the machine.
    threads = dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS", "VIPS_CONCURRENCY"), "1")
    variables = os.environ | threads | {"PYTHONPATH": str(CHECKOUT)}
    command = [sys.executable, "-m", "tests.inputs.oversized"]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    refusals = json.loads(done.stdout)
    assert refusals and {cause: said for cause, said in refusals.items() if cause not in said} == {}


def test_the_manual_states_every_limit():
    stated = (CHECKOUT / "docs" / "files.md").read_text("utf-8").partition("## Limits")[2]
    numbers = [v for name, v in vars(limits).items() if name.isupper() and name != "MEGABYTE"]
    assert [number for number in numbers if f" {number:,} " not in stated] == [limits.SEED]
