"""A candidate whose features are in memory."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from bench.api.columns import Values
from bench.compute.files import digest
from bench.compute.plugins.code import Given
from bench.spec import candidate as spec
from bench.spec.errors import SettingsError
from bench.spec.params import Cohort
from bench.spec.plugin import Pin, is_plugin
from bench.spec.settings_file import check_settings
from bench.workspace.admission import candidate_faults

if TYPE_CHECKING:
    from bench.heads.learner import Learner


@dataclass(frozen=True, eq=False)
class Candidate:
    """Features and how to train on them. The options are those of a candidate file.

    `head` may also be a subclass of `bench.Link`, or a scikit-learn-style estimator.
    """

    features: Values = field(repr=False)
    _: KW_ONLY
    head: object = "softmax"
    pooling: str | Mapping[str, Any] = "mean"
    solver: str | Mapping[str, Any] | None = None
    grid: Mapping[str, Any] | None = None
    labels: Literal["hard", "partial"] = "hard"


def learner_for(name: str, given: Candidate, cohort: Cohort) -> "Learner":
    from bench.heads.learner import Learner
    from bench.heads.own import OwnHead, check_head, kind_of

    options = {key: _plain(getattr(given, key)) for key in ("pooling", "solver", "grid", "labels")}
    settings = {"name": name, "encoder": {"features": "arrays"}, "head": given.head, **options}
    if code := _code(given.head):
        kind, needs_order = kind_of(code)
        pin = Pin(sha256=digest(code.name), kind=kind, needs_order=needs_order)
        settings |= {"head": code.name, "head_pin": pin.model_dump()}
    candidate = check_settings(settings, spec.Candidate, name)
    if faults := candidate_faults(candidate, cohort):
        raise SettingsError.listing([f"{name}: {fault}" for fault in faults])
    if code:
        check_head(code, candidate, len(cohort.classes))
    # No model is read back from disk here, so none asks for the scored bags.
    return Learner(candidate, len(cohort.classes), own=OwnHead(code, list) if code else None)


def _code(head: object) -> Given | None:
    if not isinstance(head, str):
        named: Any = head if hasattr(head, "__qualname__") else type(head)
        return Given(f"{named.__module__}:{named.__qualname__}", head)
    if not is_plugin(head):
        return None
    with Given(head, None).blamed():
        return Given(head, resolve_name(head))


def _plain(given: Any) -> Any:
    """`np.logspace(-2, 1, 4)` and `range(3)` as the lists that a file would hold."""
    if isinstance(given, Mapping):
        return {key: _plain(value) for key, value in given.items()}
    if isinstance(given, list | tuple | range):
        return [_plain(each) for each in given]
    return given.tolist() if hasattr(given, "tolist") else given
