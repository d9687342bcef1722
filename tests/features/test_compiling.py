import numpy as np
import pytest
import torch
from PIL import Image

from bench.features import compiling, network
from bench.features.catalogue import ENCODERS
from bench.features.encoders import Preprocessing
from bench.features.models import Model
from bench.features.neural import NeuralExtractor
from bench.images.sources import Source
from bench.spec.view import View
from tests.compute.test_gpu import untrained

GPU, CPU = torch.device("cuda"), torch.device("cpu")


@pytest.mark.parametrize(
    ("name", "slides", "device", "parts"),
    [
        ("uni2-h", 30, GPU, 24),
        ("uni2-h", 5, GPU, 0),
        ("uni2-h", 30, CPU, 0),
        ("resnet50", 30, GPU, 0),
        ("resnet50", 5000, GPU, 1),
    ],
)
def test_only_a_long_job_on_a_gpu_is_compiled(name, slides, device, parts):
    assert len(compiling.worth_compiling(Model(ENCODERS[name]), device, slides * 4096)) == parts


def test_a_transformer_is_traced_once_for_all_blocks_batches_and_streams(tmp_path, monkeypatch):
    encoder = untrained(
        "dinov2-s",
        architecture="vit_tiny_patch16_224",
        arguments={"depth": 3, "img_size": 32, "init_values": 0.5},
        preprocessing=Preprocessing(resize=32, crop=32),
    )
    pixels = np.random.default_rng(0).integers(0, 200, (96, 96, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "field.png")
    job = [Source(tmp_path / "field.png")], View(name="tiles", size=32), None
    [(_, plain)] = NeuralExtractor(encoder, "float32").extract(*job)

    graphs, compile_with = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda *a, **k: compile_with(*a, **k, backend=backend))
    monkeypatch.setattr(
        network, "worth_compiling", lambda model, *_: compiling.worth_compiling(model, GPU, 10**12)
    )
    [(_, compiled)] = NeuralExtractor(encoder, "float32").extract(*job)
    assert len(graphs) == 1
    np.testing.assert_allclose(compiled.features, plain.features, atol=1e-5)
