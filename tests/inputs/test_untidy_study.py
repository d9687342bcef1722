import json

import numpy as np

from tests.support import Shell, noise_image

CODE = "${stages} $(touch ran) `touch ran`'; DROP VIEW manifest; --"
TABLE = """Étude 2026;;;

Path;Patient;Label;Lesion ID
Img\\a, b+é.png;007;low;L1
Img\\2.tif;1e5;20–30;L1
Img\\3.png;NA;HIGH ;
Img\\._3.png;NA;HIGH ;
Total;3;;
"""


def test_untidy_files_go_through_the_commands_and_their_text_never_runs(tmp_path):
    names = ["2.TIF", "3.png", "a, b+é.png"]
    (tmp_path / CODE).mkdir()
    for seed, name in enumerate(names):
        noise_image(tmp_path / "Img" / name, seed)
        np.save(tmp_path / CODE / f"{name.rpartition('.')[0]}.npy", [seed, 1.0])
    (tmp_path / "labels.csv").write_text(TABLE, "cp1252", newline="\r\n")
    shell = Shell(tmp_path)
    options = "--classes", "Low, High", "--bands", "0–19, 20+", "--pool", "none"
    shell.bench("init", ".", "--table", "labels.csv", *options)

    params = tmp_path / "params.yaml"
    text = params.read_text("utf-8").replace("cohort:", "cohort:\n  ignore_labels: ['${nope}']")
    params.write_text(text, "utf-8-sig", newline="\r\n")
    quoted = json.dumps(CODE)
    pasted = f"```yaml\nName: {quoted}\nencoder:\n\tfeatures: {quoted}\nhead: Softmax\n```"
    (tmp_path / "candidate.yaml").write_text(pasted, "utf-16")
    shell.bench("submit", "--no-run", "candidate.yaml")

    *_, features = shell.repro("features")
    assert features == "features@imported-stages-touch-ran-touch-ran-drop-view-manifest"
    assert not list(tmp_path.rglob("ran"))
    rows = shell.query("SELECT path, patient, component, label FROM manifest WHERE status = 'hard'")
    assert [[row.pop("path").lower(), *row.values()] for row in rows] == [
        ["img/2.tif", "1e5", "007", 1],
        ["img/3.png", "NA", "NA", 1],
        ["img/a, b+é.png", "007", "007", 0],
    ]

    params.write_text(text, "utf-16")
    assert "'params.yaml', is not valid utf-8" in shell.failed_repro()
