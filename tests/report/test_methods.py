"""What the methods say of each kind of candidate."""

from bench.report.model_methods import about_candidates, record_limits
from bench.spec.candidate import Candidate

PIN = {"sha256": "0" * 64, "folder": "/home/P17"}


def record(precision="float32", stored=(), **given):
    parsed = Candidate(**{"name": "a", "head": "softmax"} | given)
    candidate = parsed.model_dump(exclude_none=True) | {"view": parsed.view.written_out()}
    made = {"precision": precision}
    counts = {"fits": 10, "unconverged": 0, "copies": [], "overwrites": 0}
    return {"candidate": candidate, "features": made} | counts | dict(stored)


def told(*records, slides=False):
    sentences = about_candidates(list(records), ["active"] * len(records), "qwk", slides)
    return " ".join([*sentences, *record_limits(list(records))])


def test_encoders_are_told_with_their_precision_weights_and_tiles():
    checkpoint = {"name": "uni2-h", "weights": "/home/P17/model.bin"}
    text = told(
        record("bfloat16", encoder=checkpoint, view="tiles"),
        record(encoder={"name": "timm:timm/vit_tiny", "weights": "random"}),
        record("uint8", encoder="resnet18", finetune={}),
        slides=True,
    )
    assert "uni2-h (frozen, bfloat16, a local checkpoint)" in text and "P17" not in text
    assert "vit_tiny (frozen, float32, random weights)" in text
    assert "resnet18 (fine-tuned in each fold)" in text
    assert "224-pixel tiles at 0.5 µm/px and whole images" in text


def test_a_users_own_code_is_named_without_its_file():
    own = record(
        encoder={"name": "P17/models.py:Texture", "pin": PIN},
        head="P17/heads.py:forest",
        head_pin=PIN | {"kind": "estimator"},
        grid={"max_depth": [2, 4]},
    )
    own["candidate"]["solver"] = {"name": "estimator"}
    text = told(own)
    assert "a custom encoder (Texture)" in text and "a custom forest head" in text
    assert "values of max_depth" in text and "P17" not in text and "float32" not in text


def test_no_tuning_is_claimed_without_a_grid_and_leaks_are_owned():
    imported = {"encoder": {"features": "P17"}, "grid": {"C": [1]}}
    assert "chose among" not in told(record(**imported))
    text = told(record(stored={"copies": ["P17"], "overwrites": 2}, **imported))
    assert "may have leaked" in text and "were overwritten" in text and "P17" not in text
