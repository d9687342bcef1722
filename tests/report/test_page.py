"""The report of a study with held-out sites, private ids and hostile names."""

import base64
import csv
import io
import json
import re
import shutil
import subprocess
import zlib
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from PIL import Image
from typer.testing import CliRunner

from bench.cli.main import app
from bench.stats.catalogue import METRICS
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry
from bench.workspace.submitting import withdraw
from bench.workspace.sweeping import run_sweep
from tests.report.studies import (
    CLASSES,
    MARK,
    NAMES,
    SITES,
    marked_workspace,
    published_files,
    register,
    run_stages,
)

ATTENTION = "pooling: attention\nsolver: {epochs: 3}\n"
SWEEP = f"""\
name: "<i>sweep</i>"
replicates: 2
base: {{encoder: {{features: {MARK}-good}}}}
factors: {{head: [softmax, coral], C: [0.1, 1]}}
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    protocol = {"holdout": "site", "min_gap_patients": 5}
    shell = marked_workspace(tmp_path_factory.mktemp("page"), protocol)
    workspace, stains = Workspace(shell.folder), shell.folder / "stains.yaml"
    stains.write_text("{name: stains, encoder: hdab, head: softmax, grid: {C: [1]}}")
    extras = zip(NAMES, ("good", "poor", "poor", "good"), ("", ATTENTION, "", ""), strict=True)
    register(shell, stains, *(shell.candidate(n, f"{MARK}-{f}", extra=e) for n, f, e in extras))
    for name, purge in ((NAMES[2], False), (NAMES[3], True)):
        withdraw(workspace, name, purge, run=False)
    (shell.folder / f"{MARK}-sweep.yaml").write_text(SWEEP)
    run_sweep(workspace, shell.folder / f"{MARK}-sweep.yaml", {}, run=False)
    registry = Registry.load(workspace)
    registry.candidates["stains"].analyses = ["robustness"]
    registry.save(workspace)
    run_stages(shell)
    shell.run("dvc", "commit", "--force")
    written = shell.bench("report", "--row", "stains")
    assert written.stdout == "leaderboard/report/index.html\n"
    return shell


@pytest.fixture
def bench(study, monkeypatch):
    """Runs a command in this process, since some tests run dozens."""
    monkeypatch.chdir(study.folder)

    def run(*arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return run


def soup_of(study, file="leaderboard/report/index.html"):
    return BeautifulSoup((study.folder / file).read_text(), "html.parser")


def cells_of(table):
    return [[cell.get_text() for cell in row.select("th, td")] for row in table.select("tr")]


def rendered(markdown):
    return BeautifulSoup(MarkdownIt().enable("table").render(markdown), "html.parser")


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on the PATH")
def test_a_browser_shows_the_leaderboards_numbers_and_sorts_them_offline(study, bench):
    from playwright.sync_api import sync_playwright

    address, events = (study.folder / "leaderboard/report/index.html").as_uri(), []
    read = """() => [...document.querySelectorAll('#view tbody tr:not(.group)')].map(row =>
        ['name a', 'value', 'low', 'rank'].map(key => row.querySelector('.' + key).innerText))"""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True)
        for event in ("console", "pageerror", "dialog", "request"):
            page.on(event, lambda each: events.append(getattr(each, "url", each)))
        page.goto(address)
        for metric, weight in (("qwk", "sample"), ("nll", "patient"), ("macro_f1", "sample")):
            page.select_option("#metric", metric)
            page.select_option("#weight", weight)
            rows = json.loads(
                bench("leaderboard", "--metric", metric, "--weight", weight, "--format", "json")
            )
            shown = page.evaluate(read)
            assert shown == [
                [r["name"], f"{r['value']:.3f}", f"{r['low']:.3f} to {r['high']:.3f}", rank]
                for r in rows
                for rank in [str(r["rank"] or "")]
            ]
            [caption] = page.locator("#row-selector .metrics caption:visible").all_inner_texts()
            assert ("patients weigh alike" in caption) == (weight == "patient")
        for descending in (False, True):
            page.click("th.value button")
            parts = [sorted(p, key=lambda r: float(r[1])) for p in (shown[:2], shown[2:])]
            expected = [row[1] for part in parts for row in part[:: -1 if descending else 1]]
            assert [row[1] for row in page.evaluate(read)] == expected
        page.click("#view a:text-is('stains')")
        assert page.locator("#row-candidates\\/stains figure.robustness").is_visible()
        page.set_viewport_size({"width": 360, "height": 700})
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert events == [address]


def test_every_metric_and_weight_has_the_terminals_table_and_notes(study, bench):
    page = soup_of(study)
    below = page.select_one("#board > .notes").get_text()
    for metric in METRICS:
        for weight in ("sample", "patient"):
            options = "--metric", metric, "--weight", weight, "--format", "markdown"
            printed = rendered(bench("leaderboard", *options))
            template = page.select_one(f"#view-{metric}-{weight}").decode_contents()
            view = BeautifulSoup(template, "html.parser")
            order = ("rank", "range", "name", "value", "low", "selected")
            rows = view.select("tbody tr:not(.group)")
            ours = [[row.select_one(f".{key}").get_text() for key in order] for row in rows]
            assert ours == cells_of(printed)[1:]
            tied = ["filled" in row["class"] for row in rows]
            assert tied == [row[1].endswith("=") for row in ours]
            for note in printed.select("p")[1:]:
                if "repeat another patient's" not in note.text:
                    assert note.text.replace("`", "") in (view.text + below).replace("`", "")


def test_a_rows_tables_are_those_of_show_and_robustness(study, bench):
    page, tables = soup_of(study), study.folder / "leaderboard/report/tables"
    for name, folder in (("ensemble", "ensemble"), ("stains", "candidates/stains")):
        ours = list(map(cells_of, page.find(id=f"row-{folder}").select("table")))
        for weight in ("sample", "patient"):
            printed = rendered(bench("show", name, "--weight", weight, "--format", "markdown"))
            theirs = [t for t in map(cells_of, printed.select("table")) if t[0][0] != "key"]
            assert len(theirs) >= 3 and all(table in ours for table in theirs)
        for section in ("metrics", "classes", "confusion", "folds", "spread"):
            printed = bench("show", name, "--section", section, "--format", "csv")
            assert (tables / folder / f"{section}.csv").read_text() == printed
    printed = study.bench("robustness", "stains", "--format", "csv").stdout
    assert (tables / "candidates/stains/robustness.csv").read_text() == printed
    assert len(page.select("figure.learning")) == 1
    assert "For qwk (higher is better)" in page.select_one("#sweeps").text
    audit = {tuple(row[:3]) for row in cells_of(page.select_one("#audit"))[1:]}
    checks = json.loads(bench("audit", "--format", "json"))
    assert audit == {(each["check"], each["status"], str(each["count"])) for each in checks}
    flow = [row[1:] for row in cells_of(page.select_one(".table.flow"))[1:]]
    assert flow == [["49", "25"], ["1", ""], ["48", "24"]]


def test_no_id_path_or_image_is_published_until_the_gallery_is_asked_for(study, bench):
    for command in (["audit"], ["leaderboard"], ["show", NAMES[1]]):
        assert MARK in bench(*command, "--format", "markdown")
    files = published_files(study.folder)
    assert len(files) > 100
    for name, content in files.items():
        streams = re.findall(rb"stream\n(x.*?)\nendstream", content, re.DOTALL)
        content += b"".join(zlib.decompressobj().decompress(each) for each in streams)
        content = name.encode() + content.replace(b"\0", b"")
        assert not re.search(rf"{MARK}|base64|\.png|\.npy|/tmp".encode(), content), name
    assert b"some samples repeat another patient's" in files["README.md"]

    bench("report", "--gallery", "-o", "private")
    gallery = soup_of(study, "private/index.html").select(".gallery figure")
    sql = "SELECT sample, abs(label - predicted) AS off FROM predictions WHERE name = 'selector'"
    off = {row["sample"]: row["off"] for row in json.loads(bench("query", sql, "--format", "json"))}
    worst = sorted(filter(None, off.values()), reverse=True)[:24]
    assert worst and [off[each.select_one(".sample").text] for each in gallery] == worst
    picture = base64.b64decode(gallery[0].img["src"].partition(",")[2])
    assert Image.open(io.BytesIO(picture)).size == (32, 32)
    others = [f for f in (study.folder / "private").rglob("*.*") if f.name != "index.html"]
    assert not any(MARK.encode() in file.read_bytes() for file in others)


def test_names_stay_text_in_html_svg_markdown_csv_and_dvc_plots(study, bench):
    page, files = soup_of(study), published_files(study.folder)
    assert len(page.select("script")) == 1 and not page.select("img, b, i")
    assert {*CLASSES, *SITES, NAMES[0]} <= {cell.text for cell in page.select("td")}

    def drawn(name):
        return "".join(ElementTree.fromstring(files[name]).itertext()).replace(" ", "")

    assert all(
        each.replace(" ", "") in drawn("report/figures/selector/roc.svg") for each in CLASSES
    )
    for name in (name for name in files if name.endswith(".svg")):
        assert drawn(name) and files[name.removesuffix("svg") + "pdf"].startswith(b"%PDF")
    for name in (name for name in files if name.endswith(".csv")):
        cells = [cell for row in csv.reader(io.StringIO(files[name].decode())) for cell in row]
        assert not any(cell.startswith(("=", "@", "+")) for cell in cells)
        assert name.removesuffix("csv") + "tex" in files

    readme = rendered(files["README.md"].decode())
    assert not readme.select("b, em, script, img")
    rows = json.loads(bench("leaderboard", "--format", "json"))
    assert [(row[2].removesuffix(" *"), row[3]) for row in cells_of(readme)[1:]] == [
        (row["name"], f"{row['value']:.3f}") for row in rows
    ]

    assert not study.run("dvc", "plots", "show").stderr
    scripts = soup_of(study, "dvc_plots/index.html").select("body script")
    specs = [json.loads(re.search(r"spec = (.*);", each.text)[1]) for each in scripts]
    values = [each["data"]["values"] for each in specs]
    [board] = [each for each in values if "name" in each[0]]
    [confusion] = [each for each in values if "label" in each[0]]
    assert len(specs) == 5 and len(confusion) == 48
    assert [(row["name"].replace("\u2060", ""), row["value"]) for row in board] == [
        (row["name"], row["value"]) for row in rows
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on the PATH")
def test_latex_compiles(study, tmp_path):
    folder = shutil.copytree(study.folder / "leaderboard/report", tmp_path / "report")
    inputs = [rf"\input{{{file.relative_to(folder)}}}\clearpage" for file in folder.rglob("*.tex")]
    start = r"\documentclass{article}\usepackage{longtable}\begin{document}"
    (folder / "paper.tex").write_text("\n".join([start, *inputs, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]


def test_the_methods_say_what_ran(study):
    methods = (study.folder / "leaderboard/report/methods.txt").read_text()
    for said in (
        "Of 49 rows, 48 samples from 24 patients at 4 sites were scored, in 3 ordered classes",
        "Whole sites were held out, once, in 4 outer folds",
        "4 candidates, including 1 later withdrawn",
        "pooled by attention or mean",
        "identical feature files, which may have leaked",
        "(90%) came from 100 bootstrap resamples",
        "1 candidate was purged",
        "1 factorial sweep",
    ):
        assert said in methods
    assert "repeat" not in methods
