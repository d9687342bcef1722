import pytest

from bench.compute.frames import read_frame
from bench.evaluation.results import INNER_PREDICTIONS, Results, write_traced
from bench.spec.errors import BenchError
from bench.workspace import analyses, views
from bench.workspace.layout import Workspace


def test_inner_predictions_of_another_run_fit_no_ensemble_and_answer_no_query(evaluated):
    workspace = Workspace(evaluated.folder)
    results = Results(workspace.predictions / "weak")
    file = results.folder / INNER_PREDICTIONS
    write_traced(file, read_frame(file), results.record | {"features_hash": "earlier"})
    with pytest.raises(BenchError, match="is from another run"):
        analyses.comparisons(workspace, ["ensemble", "weak"], [], "sample")
    with pytest.raises(BenchError, match="is from another run"):
        views.query(workspace, "FROM inner_predictions")
