"""What feeds a GPU: decoding in other processes, and a stream that runs ahead of its reader."""

import os
import subprocess
import sys
from functools import partial
from itertools import count

import numpy as np
import psutil
import pytest
from PIL import Image

from bench.compute.ahead import ahead
from bench.compute.processes import in_a_process
from bench.compute.threads import threaded_map
from bench.features.crops import IN_PROCESSES, End, stream_crops
from bench.features.cutting import preprocess
from bench.features.encoders import Preprocessing
from bench.images import sources
from bench.images.sources import FIELD, FOLDER, SLIDE, Source
from bench.spec.errors import BenchError
from bench.spec.view import View
from tests.slide_support import section, write_pyramid

WORK = partial(preprocess, recipe=Preprocessing(resize=20, crop=16))


def described(stream):
    return [
        (each.source, each.crops, str(each.outcome)) if isinstance(each, End) else each.tobytes()
        for each in stream
    ]


@pytest.mark.parametrize("name", ["tiles", "whole+tiles"])
def test_processes_cut_every_kind_of_sample_as_threads_do(tmp_path, monkeypatch, name):
    monkeypatch.setattr(sources, "MOST_FIELD_PIXELS", 100_000)
    pixels = section(400, 400, (0, 0, 400, 400))
    write_pyramid(tmp_path / "pyramid.tif", pixels)
    (tmp_path / "folder").mkdir()
    (tmp_path / "broken.png").write_text("no image")
    for file, side in (("flat.png", 400), ("small.png", 300), ("folder/0.png", 32)):
        Image.fromarray(pixels[:side, :side]).save(tmp_path / file)
    samples = [
        *(Source(tmp_path / file, SLIDE, 0.5) for file in ("pyramid.tif", "flat.png", "small.png")),
        *(Source(tmp_path / file, FIELD) for file in ("broken.png", "small.png")),
        Source(tmp_path / "folder", FOLDER),
    ]
    stream = partial(stream_crops, samples, View(name=name, size=32), WORK)
    expected = described(stream())
    assert described(stream(decoding=IN_PROCESSES)) == expected
    assert len(expected) > 400 and sum("cannot be read" in str(each) for each in expected) > 0


def test_a_replaced_slide_is_opened_again(tmp_path):
    for shade in (100, 160):
        file = write_pyramid(tmp_path / "new.tif", np.full((64, 64, 3), (shade, 0, 0), np.uint8))
        source = Source(file.replace(tmp_path / "a.tif"), SLIDE, 0.5)
        crop, _ = stream_crops([source], View(name="tiles", size=64), WORK, None, IN_PROCESSES)
        assert crop[0, 0, 0] == shade


def test_a_jobs_error_or_crash_costs_no_other_job():
    with pytest.raises(ZeroDivisionError):
        in_a_process(partial(divmod, 1, 0))
    with pytest.raises(BenchError, match="status 9"):
        in_a_process(partial(os._exit, 9))
    assert in_a_process(partial(print, "noise", flush=True)) is None
    assert in_a_process(os.getppid) == os.getpid()


def test_the_processes_end_with_a_parent_that_is_killed():
    code = (
        "import os; from bench.compute.processes import in_a_process;"
        "print(in_a_process(os.getpid), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, **pipes) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        assert child.ppid() == parent.pid
        parent.kill()
        assert parent.stderr.read() == b""  # which ends only when the child has let go of it too


def test_running_ahead_keeps_order_and_errors_and_stops_with_its_reader():
    assert list(ahead(iter(range(100)))) == list(range(100))
    with pytest.raises(ZeroDivisionError):
        list(ahead(1 / number for number in (1, 0)))
    one_then_endless_work = (each for each in threaded_map(abs, count()) if each == 0)
    items = ahead(one_then_endless_work)
    assert next(items) == 0
    items.close()
