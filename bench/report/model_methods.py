"""The methods' sentences about the candidates, from the record that each one stored."""

from collections.abc import Iterable, Iterator
from typing import Any

from bench.report.privacy import without_path
from bench.report.prose import metric_name
from bench.spec.candidate import HDAB, RANDOM_WEIGHTS
from bench.spec.phrases import counted, joined
from bench.spec.plugin import is_plugin
from bench.spec.view import View

Record = dict[str, Any]
_SOLVERS = {
    "exact": "by minimising an L2-penalised loss",
    "adamw": "by full-batch AdamW",
    "minibatch": "by minibatch gradient descent",
    "estimator": "by the estimator's own method",
}


def about_candidates(
    records: list[Record], statuses: list[str], metric: str, slides: bool
) -> Iterator[str]:
    candidates = [record["candidate"] for record in records]
    hidden = [f"{statuses.count(s)} later {s}" for s in ("withdrawn", "replaced") if s in statuses]
    views = [
        _view(View(**each["view"]), slides) for each in candidates if "name" in each["encoder"]
    ]
    yield (
        f"The evaluation covered {counted(len(candidates), 'candidate')}"
        + f", including {' and '.join(hidden)}" * bool(hidden)
        + f". Features came from {listed(map(_features, records))}"
        + (f", applied to {listed(views)}" if views else "")
        + f". They were pooled by {listed((each['pooling']['name'] for each in candidates), 'or')}"
        f", under a {listed((_named(each['head']) for each in candidates), 'or')} head."
    )
    solvers = listed((_SOLVERS[each["solver"]["name"]] for each in candidates), "or")
    yield f"Models were fitted {solvers}, each on the whole training set of an outer fold."
    if tuned := [key for each in candidates for key, own in each["grid"].items() if len(own) > 1]:
        yield (
            f"Where a candidate had several values of {listed(tuned, 'or')}, inner "
            f"{metric_name(metric)} chose among them in each outer fold."
        )
    if balanced := sum(each["solver"].get("class_weights") == "balanced" for each in candidates):
        yield f"The loss of {counted(balanced, 'candidate')} gave each class the same weight."
    if partial := sum(each["labels"] == "partial" for each in candidates):
        yield (
            f"For {counted(partial, 'candidate')}, samples whose label allows several classes "
            "could also train, unless related to a held-out sample."
        )
    if unconverged := sum(record["unconverged"] for record in records):
        yield f"Of {sum(r['fits'] for r in records):,} fits, {unconverged:,} did not converge."


def record_limits(records: list[Record]) -> Iterator[str]:
    """The flags that qualify what the paragraph says of leakage and of selection."""
    if copied := sum(bool(record["copies"]) for record in records):
        yield (
            f"For {counted(copied, 'candidate')}, some samples of different patients had identical "
            "feature files, which may have leaked."
        )
    if overwritten := sum(bool(record["overwrites"]) for record in records):
        yield (
            f"The features or weights of {counted(overwritten, 'candidate')} were overwritten, and "
            "the procedures could not choose among the earlier ones."
        )


def listed(items: Iterable[str], word: str = "and") -> str:
    return joined(sorted(set(items)), word)


def _named(name: str) -> str:
    return "custom " * is_plugin(name) + without_path(name.removeprefix("timm:timm/"))


def _features(record: Record) -> str:
    encoder, made = record["candidate"]["encoder"], record["features"]
    if "features" in encoder:
        return "imported files"
    if encoder["name"] == HDAB:
        return "H-DAB stain measurements"
    if is_plugin(encoder["name"]):  # its code sets its own precision
        return f"a custom encoder ({without_path(encoder['name'])})"
    told = [
        "fine-tuned in each fold" if record["candidate"].get("finetune") else "frozen",
        *(each["precision"] for each in ([made] if "precision" in made else made.values())),
    ]
    if weights := encoder.get("weights"):
        told.append("random weights" if weights == RANDOM_WEIGHTS else "a local checkpoint")
    # Fine-tuning stores pixels, whose type is not the precision of the network.
    return (
        f"{_named(encoder['name'])} ({', '.join(dict.fromkeys(t for t in told if t != 'uint8'))})"
    )


def _view(view: View, slides: bool) -> str:
    if view.name == "whole":
        return "whole images"
    scale = f" at {mpp:g} µm/px" if (mpp := view.scale(slides)) else ""
    return "whole images with " * (view.name != "tiles") + f"{view.size}-pixel tiles{scale}"
