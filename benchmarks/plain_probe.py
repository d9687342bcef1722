"""The script that a researcher would write: timm features, then five folds of scikit-learn.

It runs in a folder that holds dataset.csv and splits.csv, and writes predictions.csv."""

import sys

import pandas as pd
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.utils.data import DataLoader, Dataset


class Images(Dataset):
    def __init__(self, paths: list[str], model: torch.nn.Module) -> None:
        self.paths = paths
        self.transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


def main(workers: int, trial: int = 0) -> None:
    """With `trial`, it only encodes that many images."""
    samples = pd.read_csv("dataset.csv", index_col="sample_id")
    model = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0).eval()
    loader = DataLoader(
        Images(list(samples.image_path)[: trial or None], model), 32, num_workers=workers
    )
    with torch.inference_mode():
        features = torch.cat([model(batch) for batch in loader]).numpy()
    if trial:
        return
    for _, fold in pd.read_csv("splits.csv").groupby("fold"):
        test = samples.index.isin(fold.sample_id[fold.split == "test"])
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
        probe.fit(features[~test], samples.label[~test])
        samples.loc[test, "predicted_label"] = probe.predict(features[test])
    samples.predicted_label.astype(int).to_csv("predictions.csv")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
