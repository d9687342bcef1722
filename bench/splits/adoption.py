"""Turns published splits into a workspace's folds, or refuses them."""

import numpy as np
import polars as pl

from bench.cohort.manifest import scored_samples
from bench.spec.errors import BenchError
from bench.spec.phrases import counted, first_few
from bench.spec.protocol import Protocol, PublishedSplits
from bench.splits.checks import Check
from bench.splits.drawing import draw_inner
from bench.splits.folds import TEST, TRAIN_ONLY, UNUSED, Splits, trains
from bench.splits.published import Published
from bench.splits.published_audit import crossings, listing_checks, seen_in_training, unassigned
from bench.splits.repair import repaired, roles_in
from bench.stats.arrays import Integers, tally

_REPAIR = (
    "The published split leaks. To move each crossing component whole, and have the board say so, "
    "set `repair: true` under protocol.splits in params.yaml."
)


class Adoption:
    def __init__(
        self,
        manifest: pl.DataFrame,
        published: list[Published],
        classes: list[str],
        protocol: Protocol,
        asked: PublishedSplits,
    ) -> None:
        self._samples, self._classes = scored_samples(manifest), classes
        self._protocol, self._asked = protocol, asked
        # Without any test set, the held-out sets are the tests, whatever they are called.
        self._val_is_test = not any("test" in each.members for each in published)
        # Other samples follow their component, so their published roles do not matter.
        scored = set(self._samples["sample"])
        self._given = [self._narrowed(each, scored) for each in published]
        leaks = [
            crossings(self._samples, self._given, "patient"),
            *seen_in_training(self._samples, self._given),
            crossings(self._samples, self._given, "component"),
        ]
        self._leaks = any(check.status == "fail" for check in leaks)
        if asked.repair:
            leaks = [c._replace(status="warn") if c.status == "fail" else c for c in leaks]
        found = [*listing_checks(manifest, published), unassigned(self._samples, published), *leaks]
        self.checks = [check._replace(check=f"published_{check.check}") for check in found]
        self._repeats, self._moved = _in_repeats(self._given), dict[str, str]()
        if self._leaks and asked.repair:
            self._repair()

    def splits(self) -> Splits:
        if failed := [check for check in self.checks if check.status == "fail"]:
            problems = [f"the audit failed, {check.check}: {check.brief}" for check in failed]
            raise BenchError.listing(
                problems + [_REPAIR] * (self._leaks and not self._asked.repair)
            )
        folds = [each for repeat in self._repeats for each in repeat]
        if untested := [each.name for each in folds if "test" not in each.members]:
            raise BenchError(f"{first_few(untested)}: no scored sample is left to test.")
        shapes = {
            (len(repeat), frozenset(s for each in repeat for s in each.members["test"]))
            for repeat in self._repeats
        }
        if len(shapes) > 1:
            raise BenchError(
                f"{first_few([each.name for each in folds])}: the test sets overlap, but do not "
                "make whole repeats of the same samples, so they cannot be pooled. List one split "
                "in protocol.splits, or the folds of each repeat side by side."
            )
        draws = self._asked.draw_inner or not all("val" in each.members for each in folds)
        roles = np.array([self._roles(each, draws, at) for at, each in enumerate(folds)])
        splits = Splits(roles.reshape(len(self._repeats), -1, len(self._samples)))
        self._require_classes("the test samples", np.flatnonzero(splits.tested), "")
        return splits

    def notes(self, splits: Splits) -> list[str]:
        """What a reader of the board must be told."""
        notes = []
        if untested := int((~splits.tested).sum()):
            unused = int((splits.roles == UNUSED).all((0, 1)).sum())
            notes.append(
                f"The published split never tests {untested:,} of {len(self._samples):,} samples"
                + f", and leaves {unused:,} out altogether" * bool(unused)
                + "."
            )
        if self._val_is_test:
            notes.append("It has no test sets, so its validation sets are tested.")
        if splits.inner_folds == 1:
            notes.append(
                "Settings are chosen on the published validation set, then refitted on the "
                "training and validation sets together."
            )
        elif any("val" in each.members for each in self._given):
            notes.append("Its validation sets join the training sets, to draw inner folds from.")
        if self._moved:
            patients = sorted(set(self._moved.values()))
            notes.append(
                f"The published split leaked, so {counted(len(self._moved), 'sample')} of "
                f"{counted(len(patients), 'patient')} ({first_few(patients)}) moved; `bench audit` "
                "says where. Scores are not comparable with those published on it."
            )
        return notes

    def _narrowed(self, split: Published, scored: set[str]) -> Published:
        members = {
            "test" if role == "val" and self._val_is_test else role: kept
            for role, samples in split.members.items()
            if (kept := [sample for sample in samples if sample in scored])
        }
        return split._replace(members=members)

    def _repair(self) -> None:
        component_of = dict(self._samples.select("sample", "component").rows())
        patient_of = dict(self._samples.select("sample", "patient").rows())
        self._repeats = [repaired(repeat, component_of) for repeat in self._repeats]
        mended, moves = [each for repeat in self._repeats for each in repeat], []
        for given, now in zip(self._given, mended, strict=True):
            before, place = roles_in(given), f"{given.name}, " * (len(mended) > 1)
            for sample, roles in sorted(roles_in(now).items()):
                if roles != before[sample]:
                    self._moved[sample] = patient_of[sample]
                    moves.append(
                        f'{sample} of "{patient_of[sample]}" '
                        f"({place}{' + '.join(sorted(before[sample]))} to {min(roles)})"
                    )
        self.checks.append(Check("repair", "warn", len(self._moved), f"moved: {', '.join(moves)}"))

    def _roles(self, split: Published, draws: bool, number: int) -> Integers:
        codes = {"train": TRAIN_ONLY, "val": 0, "test": TEST}
        own = {sample: codes[role] for role, samples in split.members.items() for sample in samples}
        roles = np.array([own.get(sample, UNUSED) for sample in self._samples["sample"]])
        rows = np.flatnonzero(trains(roles))
        self._require_classes(f"{split.name}: the training samples", rows, "")
        if not draws:
            remedy = " Or set `draw_inner: true` under protocol.splits."
            for part, role in (("training", TRAIN_ONLY), ("validation", 0)):
                held = np.flatnonzero(roles == role)
                self._require_classes(f"{split.name}: the {part} samples", held, remedy)
            return roles
        training, folds = self._samples[rows], self._protocol.inner_folds
        names, components = np.unique(training["component"].to_numpy(), return_inverse=True)
        counts = tally(components, training["label"].to_numpy(), (len(names), len(self._classes)))
        inner = draw_inner(counts, folds, np.random.default_rng([self._protocol.seed, number]))
        if inner is None:
            raise BenchError(
                f"{split.name}: the training set has too few patients to put every class in "
                f"{folds} inner folds. Lower protocol.inner_folds, or merge classes."
            )
        roles[rows] = inner[components]
        return roles

    def _require_classes(self, what: str, rows: Integers, remedy: str) -> None:
        labels = set(self._samples["label"].gather(rows))
        if absent := [f'"{name}"' for k, name in enumerate(self._classes) if k not in labels]:
            raise BenchError(
                f"{what} have no {', '.join(absent)}{', once repaired' * bool(self._moved)}. "
                f"Merge or drop the class.{remedy}"
            )


def _in_repeats(splits: list[Published]) -> list[list[Published]]:
    """A new repeat starts where a sample would be tested again."""
    repeats: list[list[Published]] = []
    tested: set[str] = set()
    for split in splits:
        own = set(split.members.get("test", []))
        if not repeats or own & tested:
            repeats.append([])
            tested = set()
        repeats[-1].append(split)
        tested |= own
    return repeats
