"""Mends published splits by moving each crossing component whole. It looks at no label."""

from collections import Counter
from collections.abc import Sequence

from bench.splits.published import ROLES, Published, grouped

Roles = dict[str, set[str]]  # each sample's roles in one split


def roles_in(split: Published) -> Roles:
    roles: Roles = {}
    for role, samples in split.members.items():
        for sample in samples:
            roles.setdefault(sample, set()).add(role)
    return roles


def repaired(folds: Sequence[Published], component_of: dict[str, str]) -> list[Published]:
    """The folds of one repeat, mended together so that none tests a component again.

    A component is tested if at least half of its samples were, in the fold that tested the most.
    In any other fold it validates if at least half of those left did, and otherwise trains.
    """
    roles = list(map(roles_in, folds))
    members = grouped((component_of[s], s) for s in sorted(set().union(*roles)))
    moved_to: Counter[int] = Counter()
    for _, samples in sorted(members.items()):
        counts = [Counter(role for s in samples for role in each.get(s, ())) for each in roles]
        if all(len(each) < 2 for each in counts):
            continue
        tested = sum(any("test" in each.get(s, ()) for each in roles) for s in samples)
        home = None
        if 2 * tested >= len(samples):
            home = max(range(len(folds)), key=lambda at: (counts[at]["test"], -moved_to[at]))
            moved_to[home] += 1
        for at, (each, count) in enumerate(zip(roles, counts, strict=True)):
            validates = count["val"] >= max(count["train"], 1)
            role = "test" if at == home else "val" if validates else "train"
            each |= {sample: {role} for sample in samples if sample in each}
    return [
        split._replace(members=grouped((r, s) for r in ROLES for s in each if r in each[s]))
        for split, each in zip(folds, roles, strict=True)
    ]
