import pytest

from tests.support import Shell, noise_image

CANDIDATE = """\
encoder: {name: "timm:test_resnet.r160_in1k", weights: random}
head: coral
name: {name}
view: {name: {view}, size: 32}
"""


@pytest.fixture(scope="session")
def registered(tmp_path_factory):
    """A linear head on both views, and attention on the tiles. Nothing is encoded yet."""
    shell = Shell(tmp_path_factory.mktemp("registered"))
    lines = ["path,patient,label"]
    for number in range(18):
        noise_image(shell.folder / f"images/{number}.png", number, (64, 32))
        lines.append(f"images/{number}.png,p{number},{'ABC'[number % 3]}")
    (shell.folder / "labels.csv").write_text("\n".join(lines))
    shell.bench("init", ".", "--table", "labels.csv", "--classes", "A,B,C", "--pool", "none")
    shell.edit("params.yaml", "repeats: 3", "repeats: 1")
    shell.edit("params.yaml", "outer_folds: 5", "outer_folds: 3")
    attention = "pooling: gated-attention\nsolver: {epochs: 2, batch: 6}\ngrid: {dropout: [0.2]}"
    for name, view, more in (("linear", "whole+tiles", ""), ("attention", "tiles", attention)):
        text = CANDIDATE.replace("{name}", name).replace("{view}", view)
        (shell.folder / f"{name}.yaml").write_text(text + more)
    shell.bench("submit", "--no-run", "linear.yaml", "attention.yaml")
    shell.repro("splits")
    return shell.folder
