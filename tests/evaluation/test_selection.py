import pytest

from bench.evaluation.selection import Complexity, Contender, select


def contender(score=0.7, f1=0.6, view=0, learned=False, width=512, name="m"):
    return Contender(score, f1, Complexity(view, learned, width), name)


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        (contender(score=0.7101, f1=0.1), contender(f1=0.9)),
        (contender(f1=0.61, view=1), contender(score=0.71)),
        (contender(learned=True, width=2048), contender(score=0.705, view=1)),
        (contender(width=2048), contender(learned=True)),
        (contender(width=384, name="z"), contender(name="a")),
        (contender(name="a"), contender(score=0.709, name="b")),
    ],
    ids=["margin", "macro-f1", "view", "pooling", "width", "name"],
)
def test_the_tie_rule_in_order(winner, loser):
    assert select([winner, loser]) == 0
    assert select([loser, winner]) == 1


def test_the_margin_is_measured_from_the_best_and_does_not_chain():
    assert select([contender(0.720, 0.5), contender(0.712, 0.6), contender(0.704, 0.9)]) == 1
