"""Heads and encoders on a GPU, against the CPU, within the tolerances of docs/gpu.md."""

from contextlib import nullcontext
from copy import deepcopy

import numpy as np
import pytest
import torch

from bench.compute.devices import all_devices, pick_device
from bench.compute.place import placed
from bench.features import network
from bench.features.catalogue import ENCODERS
from bench.features.encoders import Preprocessing
from bench.heads.catalogue import HEADS
from bench.heads.fits import Fit
from bench.heads.learner import Learner
from bench.heads.mil.backbone import backbones
from bench.spec.candidate import RANDOM_WEIGHTS, FineTuning
from bench.splits.folds import Partition
from benchmarks import gpu as benchmark
from benchmarks.real_bags import candidate
from tests.compute import jobs
from tests.compute.pretend_gpu import PretendGpu
from tests.features.small_models import normalised, random_pixels
from tests.features.test_kernels import trained_looking
from tests.heads.bag_support import METHODS, planted

EXACT, TRAINED, FINE_TUNED = 1e-4, 1e-3, 2e-2  # on any probability
LEAST_COSINE = {"float32": 0.9999, "bfloat16": 0.995}
COHORT, PARTITION = planted(18), Partition(np.arange(12), np.arange(12, 18))
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


def untrained(name, **changes):
    encoder = ENCODERS[name]
    weights = encoder.weights.model_copy(update={"sha256": RANDOM_WEIGHTS})
    return encoder.model_copy(update={"weights": weights, **changes})


@pytest.fixture(params=["pretend", pytest.param("real", marks=needs_gpu)])
def gpu(request, monkeypatch):
    if request.param == "real":
        return nullcontext()
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (1 << 30, 1 << 30))
    return PretendGpu()


def assert_agree(gpu, learner, bags, tolerance):
    def probabilities(device):
        with placed(device=device, cores=1):
            train = learner.trainer(bags, np.eye(3, dtype=bool)[COHORT.labels], 0)
            [fitted] = train([Fit(PARTITION, learner.candidate.settings[0], watch=True)])
            again = fitted.model.output([bags[at] for at in PARTITION.held_out])
            assert {each.device.type for each in fitted.model.tensors().values()} == {"cpu"}
        return np.stack([fitted.output.probabilities, again.probabilities])

    with gpu:
        there = probabilities("cuda:0")
        if not isinstance(gpu, PretendGpu):
            np.testing.assert_array_equal(probabilities("cuda:0"), there)
    assert getattr(gpu, "products", 1)
    np.testing.assert_allclose(there, probabilities("cpu"), atol=tolerance, rtol=0)


def test_the_pretend_gpu_refuses_what_a_real_one_would():
    with PretendGpu():
        there, here = torch.ones(2).to("cuda"), torch.ones(2)
        assert (there * 2).device.type == "cuda" and (there.cpu() + here).numpy().sum() == 4
        for mistake in (
            lambda: there + here,
            lambda: here[there > 0],
            lambda: there[:1].numpy(),
            lambda: torch.rand(2, generator=torch.Generator(), device="cuda"),
        ):
            with pytest.raises((RuntimeError, TypeError)):
                mistake()


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("solver", ["exact", "adamw"])
def test_linear_heads(gpu, head, solver):
    more = {"solver": {"name": "adamw", "epochs": 8}, "grid": {"dropout": [0.2]}}
    chosen = candidate("mean", head, **more if solver == "adamw" else {})
    wide = [np.tile(bag, 5 if head == "softmax" else 1) for bag in COHORT.bags]
    assert_agree(gpu, Learner(chosen, 3), wide, EXACT if solver == "exact" else TRAINED)


@pytest.mark.parametrize("method", METHODS)
def test_poolings(gpu, method):
    solver = {"name": "minibatch", "epochs": 2, "batch": "all", "bag_size": 20}
    chosen = candidate(METHODS[method], solver=solver, grid={"dropout": [0.2], "C": [10]})
    assert_agree(gpu, Learner(chosen, 3), COHORT.bags, TRAINED)


def test_fine_tuning(gpu):
    small = ENCODERS["resnet18"].preprocessing.model_copy(update={"resize": 32, "crop": 32})
    encoder = untrained("resnet18", architecture="test_resnet", preprocessing=small)
    chosen = candidate("attention", solver={"epochs": 1, "batch": 6})
    bags = list(np.random.default_rng(0).integers(0, 256, (18, 1, 32 * 32 * 3), np.uint8))
    assert_agree(gpu, Learner(chosen, 3, backbones(encoder, FineTuning())), bags, FINE_TUNED)


@pytest.mark.parametrize("precision", LEAST_COSINE)
@pytest.mark.parametrize("architecture", ["resnet18", "vit_small_patch14_reg4_dinov2"])
def test_extraction(architecture, precision, monkeypatch):
    """On every device that is here, against timm on the CPU, with weights that all matter."""
    plain, encoder = trained_looking(architecture), ENCODERS["resnet18"]
    pixels = random_pixels(64)
    expected = plain(normalised(pixels, encoder))
    monkeypatch.setattr(network, "load_model", lambda *given: deepcopy(plain).to(given[-1]))
    for device in all_devices():
        with placed(device=str(device)):
            there = network.Network(encoder, None, pick_device(), precision).encode(pixels)
        cosines = torch.cosine_similarity(expected, torch.tensor(there))
        assert cosines.min() > LEAST_COSINE[precision]


@needs_gpu
@pytest.mark.parametrize("chosen", [jobs.LINEAR, jobs.ATTENTION])
def test_a_nested_evaluation_on_every_gpu(chosen, monkeypatch):
    def probabilities(devices):
        monkeypatch.setenv("BENCH_DEVICE", devices)
        result = jobs.evaluate_candidate(*jobs.given(chosen), "qwk", 0)
        return np.array(result.predictions["probabilities"].to_list())

    np.testing.assert_allclose(probabilities("cuda"), probabilities("cpu"), atol=TRAINED, rtol=0)


def test_the_benchmarks_sides_have_one_device_each_and_the_same_features(tmp_path, monkeypatch):
    counts, update = [], benchmark.update_encoded

    def counting(*given, extractors, **more):
        counts.append(extractors.device_count())
        update(*given, extractors=extractors, **more)

    if not torch.cuda.is_available():
        monkeypatch.setenv("BENCH_DEVICE", "cpu:0,cpu:1")
    monkeypatch.setattr(benchmark, "update_encoded", counting)
    small = Preprocessing(resize=36, crop=32)
    encoder = untrained("resnet50", architecture="test_resnet", preprocessing=small)
    _, *rows = benchmark.compare(encoder, benchmark.write_cohorts(tmp_path, {64: 1}))
    assert counts == [1] * 4 and len(rows) == 2
    assert min(float(row.split("|")[-2]) for row in rows) > LEAST_COSINE["bfloat16"]
