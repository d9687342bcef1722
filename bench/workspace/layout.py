"""Where a workspace keeps its files. templates/dvc.yaml names the same paths."""

from pathlib import Path
from typing import TYPE_CHECKING

from bench.spec.errors import SettingsError

if TYPE_CHECKING:
    from bench.spec.params import Cohort, Params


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
        self.manifest = self.store / "manifest.parquet"
        self.splits = self.store / "splits.parquet"
        self.audit = self.store / "audit.json"
        self.features = self.store / "features"

        self.leaderboard = root / "leaderboard"
        self.registry = self.leaderboard / "registry.json"
        self.predictions = self.leaderboard / "predictions"
        self.procedure_predictions = self.leaderboard / "procedures" / "predictions.parquet"
        self.selections = self.leaderboard / "procedures" / "selections.parquet"
        self.board = self.leaderboard / "board.duckdb"
        self.metrics = self.leaderboard / "metrics.json"

        # True of this machine alone, so neither git nor DVC tracks it.
        self.dvc_scratch = root / ".dvc" / "tmp"
        self.local = self.dvc_scratch / "foldwise"
        self.seen_files = self.local / "files.json"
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

    def locate(self, stored: str) -> Path:
        return self.root / Path(stored).expanduser()

    def stored_path(self, path: Path) -> str:
        """Relative inside the workspace, so that it moves with it; absolute outside."""
        path, root = path.expanduser().resolve(), self.root.resolve()
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()

    def image_root(self, cohort: "Cohort") -> Path:
        return self.locate(cohort.root) if cohort.root else self.locate(cohort.table or "").parent

    def own_files(self) -> list[Path]:
        """What a search for inputs must skip, since their folder may contain the workspace."""
        return [self.store, self.leaderboard, self.params_file, self.pipeline, self.pipeline_lock]
