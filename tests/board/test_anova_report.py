import matplotlib

from bench.board.anova_figures import draw_figures
from bench.board.anova_sentences import cautions, summary_sentence
from bench.stats.anova.analysis import analyse
from bench.stats.anova.results import Options, Verdict


def test_the_sentence_follows_the_verdicts_it_is_given():
    verdicts = [Verdict("encoder", True, "uni", ("conch",)), Verdict("dropout", False, "0")]
    assert summary_sentence("qwk", verdicts, "it wins") == (
        "For qwk (higher is better), encoder (best: uni, not clearly ahead of conch) matters. "
        "No effect was shown for dropout. A factor matters if it wins."
    )
    crossed = [verdicts[1], Verdict("dropout", True, "0 with max", partner="pooling")]
    assert summary_sentence("time", crossed, "it wins", lower_is_better=True).startswith(
        "For time (lower is better), no factor was shown to matter on its own. The effect of "
        "dropout depends on pooling, so choose them together (best mean: 0 with max)."
    )


def test_figures_take_given_means_and_repeat_byte_for_byte(tmp_path):
    analysis = analyse({"a": list("pppqqq")}, [1, 2, 4, 5, 7, 6], Options("y"))
    means = [
        {"factor": "a", "level": "p", "mean": 700, "low": 600, "high": 800},
        {"factor": "a", "level": "q", "mean": 900, "low": None, "high": None},
    ]
    first = draw_figures(analysis, tmp_path / "first", means, "my interval")
    with matplotlib.rc_context({"lines.linewidth": 9}):
        second = draw_figures(analysis, tmp_path / "second", means, "my interval")
    assert len(first) == 8
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]
    drawn = (tmp_path / "first" / "means.svg").read_text("utf-8")
    assert ">y: my interval<" in drawn and ">800<" in drawn


def test_a_level_with_one_row_is_pointed_out():
    analysis = analyse({"a": [*"pppqqq", "q."]}, [1, 2, 4, 5, 7, 6, 6], Options("y"))
    assert cautions(analysis)[0].endswith('only one row: "q." (row 7).')
