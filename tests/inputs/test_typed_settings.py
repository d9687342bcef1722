import random
import re
import unicodedata

import pytest

from bench.spec.candidate import Candidate
from bench.spec.errors import SettingsError
from bench.spec.matrix import expand_matrix
from bench.spec.params import Params
from bench.spec.paths import on_disk
from bench.spec.settings_file import check_settings, load_settings, read_yaml
from bench.spec.sweep import Sweep

CANDIDATE = """name: résnet 007
encoder: resnet18
view:
  name: tiles
  min_tissue: 0.25
  max_tiles: 2000
  sampling: random
pooling:
  name: chowder
  form: five-convolution
  hidden: [64, 32]
head: coral
grid:
  dropout: [0.5, 0.25]
"""
SWEEP = """name: résnet 007
base:
  encoder: resnet18
  view: tiles
  pooling: chowder
  head: softmax
factors:
  hidden:
    - [64]
    - [64, 32]
  dropout: [0.5, 0.25]
"""
PARAMS = """cohort:
  table: t.csv
  classes: [Low grade, High]
  bands:
    Low grade: 12-20
    High: 21+
protocol:
  holdout: site
  outer_folds: 4
statistics:
  replicates: 2000
  level: 0.25
"""
SMALL = "name: a\nencoder: resnet18\nhead: coral\n"


def swap(pattern, new):
    return lambda text: re.sub(pattern, new, text, flags=re.MULTILINE)


EDITS = {
    "decimal comma": swap(r": 0\.25$", ": 0,25"),
    "percentage": swap(r": 0\.25$", ": 25%"),
    "thousands": swap("2000", "2,000"),
    "exponent": swap("2000", "2e3"),
    "capitals": swap("random|five-convolution|site|coral|chowder", lambda word: word[0].title()),
    "layers without brackets": swap(r"\[64, 32\]", "64,32"),
    "values without brackets": swap(r"\[(0.5, 0.25|Low grade, High)\]", r"\1"),
    "layers as tuples": swap(r"\n    - \[64\]\n    - .*", " [(64,), (64, 32)]"),
    "en dash": swap("12-20", "12–20"),
    "curly quotes": swap("(résnet 007|t.csv)", r"“\1”"),
    "separate accents": lambda text: unicodedata.normalize("NFD", text),
    "keys in capitals": swap(r"^ *\w+:", lambda key: key[0].upper()),
    "keys with hyphens": swap(r"(\w)_(\w+:)", r"\1-\2"),
    "comments": swap("$", "  # why"),
    "document marks": lambda text: f"---\n{text}\n---\n",
}
FOR_DVC = set(EDITS) - {"document marks"}
EDITS |= {
    "tabs": swap("^(  )+", lambda spaces: "\t" * (len(spaces[0]) // 2)),
    "tab after the colon": swap(": ", ":\t"),
    "no-break spaces": swap(" ", "\xa0"),
    "fence": lambda text: f"```yaml\n{text}\n```\n",
}


def candidate(file):
    found = load_settings(file, Candidate)
    view, pooling = found.view, found.pooling
    values = view.min_tissue, view.max_tiles, view.sampling, pooling.hidden, pooling.top
    return found.name, found.head, *values, found.grid["dropout"]


def sweep(file):
    found = load_settings(file, Sweep)
    grid = check_settings(found.as_candidates(found.base, "a"), Candidate, "").grid
    return found.name, grid["hidden"], grid["dropout"]


def params(file):
    found = load_settings(file, Params)
    cohort, protocol, statistics = found.cohort, found.protocol, found.statistics
    values = protocol.holdout, protocol.outer_folds, statistics.replicates, statistics.level
    return cohort.table, cohort.classes, cohort.band_intervals, *values


BANDS = [(12, 20), (21, float("inf"))]
FILES = {
    candidate: (
        CANDIDATE,
        ("résnet 007", "coral", 0.25, 2000, "random", (64, 32), 20, [0.5, 0.25]),
    ),
    sweep: (SWEEP, ("résnet 007", [[64], [64, 32]], [0.5, 0.25])),
    params: (PARAMS, ("t.csv", ["Low grade", "High"], BANDS, "site", 4, 2000, 0.25)),
}


@pytest.mark.parametrize("read", FILES)
def test_each_form_alone_and_mixed_with_others_gives_the_right_values(tmp_path, read):
    clean, expected = FILES[read]
    usable = [name for name in EDITS if read != params or name in FOR_DVC]
    encodings = ["utf-8", "utf-8-sig"] + ["utf-16", "cp1252"] * (read != params)
    draw, file = random.Random(0), tmp_path / "file.yaml"
    mixtures = [[name for name in usable if draw.random() < 0.4] for _ in range(20)]
    for names in [[name] for name in usable] + mixtures:
        text, encoding = clean, draw.choice(encodings)
        for name in names:
            text = EDITS[name](text)
        text = unicodedata.normalize("NFC", text) if encoding == "cp1252" else text
        file.write_bytes(text.replace("\n", draw.choice(["\n", "\r\n"])).encode(encoding))
        assert read(file) == expected, (names, encoding)


@pytest.fixture
def saved(tmp_path):
    def write(content):
        (tmp_path / "file.yaml").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return tmp_path / "file.yaml"

    return write


@pytest.mark.parametrize(
    ("content", "model", "cause"),
    [
        (SMALL + "grid: {C: [1,5, 2,5]}", Candidate, "line 4: 1,5 may be one value or two"),
        (SMALL + "grid: {weight_decay: [0,01]}", Candidate, "0,01 may be one value or two"),
        (SMALL + "grid: {weight_decay: [0,5, 1e-3]}", Candidate, "0,5 may be one value or two"),
        (CANDIDATE + "  scorer: [(8, 4), 4x2]", Candidate, r"scorer: \(8"),
        ("cohort: {table: t, classes: [1, 2], bands: [0-7, 8+]}", Params, "class or a count"),
        (PARAMS.replace("t.csv", "2026-01-04"), Params, "DVC needs 2026-01-04 to be text"),
        (PARAMS.replace("Low grade", "12"), Params, "DVC needs the key 12 to be text"),
        (SMALL + "grid:\n  C: 1,10", Candidate, "may be one value or two"),
        (SMALL + "solver: {epochs: 1.000}", Candidate, 'epochs: "1.000" may be 1 or 1000'),
        (SWEEP.replace("[0.5, 0.25]", "[64, 128,64]"), Sweep, r"\[128, 64\] for layers"),
        (CANDIDATE.replace("  max", "\tmax"), Candidate, "line 6.*has a tab"),
        (CANDIDATE.replace("random", "random."), Candidate, 'Did you mean "random"'),
        (SMALL + "Head: corn", Candidate, "line 4: duplicate key"),
        (f"{SMALL}---\n{SMALL}", Candidate, "line 5: a second document"),
        (SMALL + 'view: "C:\\Users"', Candidate, "backslashes"),
        (SMALL + "view: {name}: {a}", Candidate, "line 4"),
        (PARAMS.encode("utf-16"), Params, "DVC reads only UTF-8"),
        (EDITS["fence"](PARAMS), Params, "line 1.*Markdown fence"),
        (EDITS["tabs"](PARAMS), Params, "line 2.*has a tab"),
        (PARAMS.replace("table: ", "table:\xa0"), Params, "no-break spaces"),
    ],
)
def test_what_cannot_be_read_one_way_is_refused_with_the_cause(saved, content, model, cause):
    with pytest.raises(SettingsError, match=cause):
        load_settings(saved(content), model)


def test_an_unknown_key_hides_no_other_problem(saved):
    text = PARAMS.replace("holdout", "holdot").replace("4", "1").replace("level", "levle")
    with pytest.raises(SettingsError) as caught:
        load_settings(saved(text + "protocols: 1"), Params)
    lines = [re.search(r"line (\d+)", problem)[1] for problem in caught.value.problems]
    assert sorted(map(int, lines)) == [8, 9, 12, 13]


def test_a_comma_between_braces_does_not_cut_a_number_short(saved):
    text = "solver: {weight_decay: 0,1, epochs: 1,000}\ngrid: {dropout: 0.5, 0.25}"
    found = load_settings(saved(SMALL + text), Candidate)
    assert (found.solver.weight_decay, found.solver.epochs) == (0.1, 1000)
    assert found.grid["dropout"] == [0.5, 0.25]


def test_anchors_merge_and_a_matrix_needs_no_brackets(saved):
    text = "matrix:\n  view: [&a {name: tiles, size: 64}, {<<: *a, size: 32}]\n  head: coral, corn"
    cells = expand_matrix(read_yaml(saved(text))[0], "")
    assert [(each["view"], each["head"]) for each in cells][1::2] == [
        ({"name": "tiles", "size": size}, "corn") for size in ("64", "32")
    ]


def test_bands_name_their_classes_in_any_case_even_those_named_like_settings(saved):
    text = "cohort: {table: t, classes: [C, Top], bands: {c: 0-5, TOP: 6+}}"
    assert load_settings(saved(text), Params).cohort.bands == {"C": "0-5", "Top": "6+"}


def test_a_plugins_arguments_keep_their_spelling_and_our_column_names_need_none(saved):
    text = SMALL.replace("resnet18", "{name: 'own:build', options: {K: 1, c: 2}}")
    assert load_settings(saved(text), Candidate).encoder.options == {"K": 1, "c": 2}
    text = "cohort: {table: t, classes: [a, b], columns: {Patient: Case}}"
    assert load_settings(saved(text), Params).cohort.columns == {"patient": "Case"}


def test_a_path_typed_on_windows_finds_its_folder(tmp_path):
    (folder := tmp_path / "donne\u0301es" / "UNI").mkdir(parents=True)
    assert on_disk(tmp_path / "données\\uni").samefile(folder)
    assert on_disk(tmp_path / "données\\other") == tmp_path / "données\\other"
