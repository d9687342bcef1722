"""Where a workspace keeps its files. templates/pipeline.yaml names the same paths."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from bench.spec.errors import SettingsError
from bench.spec.paths import on_disk

if TYPE_CHECKING:
    from bench.spec.params import Cohort, Params

_PLOTS = ("board", "confusion", "curves", "reliability")


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.params_file = root / "params.yaml"
        self.pipeline = root / "dvc.yaml"
        self.pipeline_lock = root / "dvc.lock"

        self.store = root / "store"
        self.inventory = self.store / "inventory"
        self.rows = self.inventory / "rows.parquet"
        self.sources = self.inventory / "sources.json"
        self.copies = self.inventory / "near-duplicates"
        self.copy_record = self.copies / "record.json"
        self.found_copies = self.copies / "found.parquet"
        self.copy_pairs = self.copies / "pairs.parquet"
        self.manifest = self.store / "manifest.parquet"
        self.splits = self.store / "splits.parquet"
        self.audit = self.store / "audit.json"
        self.features = self.store / "features"
        self.perturbed = self.store / "perturbed"

        self.leaderboard = root / "leaderboard"
        self.registry = self.leaderboard / "registry.json"
        self.predictions = self.leaderboard / "predictions"
        self.procedure_predictions = self.leaderboard / "procedures" / "predictions.parquet"
        self.selections = self.leaderboard / "procedures" / "selections.parquet"
        self.board = self.leaderboard / "board.duckdb"
        self.metrics = self.leaderboard / "metrics.json"
        self.readme = self.leaderboard / "README.md"
        self.plots = self.leaderboard / "plots"
        self.plot_files = {name: self.plots / f"{name}.json" for name in _PLOTS}
        self.report = self.leaderboard / "report"
        self.weights = self.leaderboard / "weights.json"
        self.robustness = self.leaderboard / "robustness"
        self.sweeps = self.leaderboard / "sweeps"
        self.controls = self.leaderboard / "controls"
        self.explanations = self.leaderboard / "explanations"

        # True of this machine alone, so neither git nor DVC tracks it.
        self.dvc_scratch = root / ".dvc" / "tmp"
        self.local = self.dvc_scratch / "foldwise"
        self.seen_files = self.local / "files.json"
        self.thumbnails = self.local / "thumbnails"
        self.replicates = self.local / "replicates"
        self.registry_lock = self.local / "registry.lock"
        self.before_submit = self.local / "before-submit"

    @classmethod
    def find(cls) -> "Workspace":
        here = Path.cwd()
        for folder in (here, *here.parents):
            if cls(folder).registry.is_file():
                return cls(folder)
        raise SettingsError(f"{here} is not inside a workspace. Start one with `bench init DIR`.")

    def params(self) -> "Params":
        from bench.spec.params import Params
        from bench.spec.settings_file import load_settings

        return load_settings(self.params_file, Params)

    def stage_settings(self, stage: str) -> Path:
        """For `splits`, `evaluate/<slug>` and so on: all that the stage is told."""
        return self.inventory / f"{stage}.json"

    def signatures(self, method: int) -> Path:
        return self.local / f"signatures-{method}.sqlite"

    def feature_folder(self, slug: str, perturbation: str | None = None) -> Path:
        return self.perturbed / slug / perturbation if perturbation else self.features / slug

    def robustness_file(self, slug: str) -> Path:
        return self.robustness / f"{slug}.parquet"

    def explained_samples(self, slug: str) -> Path:
        return self.explanations / slug / "samples.parquet"

    def locate(self, stored: str) -> Path:
        return Path(os.path.normpath(on_disk(self.root / Path(stored).expanduser())))

    def stored_path(self, path: Path) -> str:
        """Relative to the workspace, so that both can move; unless it is outside and absolute."""
        typed, root = path.expanduser(), self.root.resolve()
        # A link to a file keeps its own name and folder.
        path = typed.parent.resolve() / typed.name if typed.is_file() else typed.resolve()
        if typed.is_absolute() and not path.is_relative_to(root):
            return path.as_posix()
        return Path(os.path.relpath(path, root)).as_posix()

    def image_root(self, cohort: "Cohort") -> Path:
        return self.locate(cohort.root) if cohort.root else self.locate(cohort.table or "").parent

    def outputs(self) -> list[Path]:
        """What a search for inputs must skip, since their folder may contain the workspace."""
        return [self.store, self.leaderboard]
