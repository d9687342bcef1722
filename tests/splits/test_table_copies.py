from PIL import Image

from tests.support import SHARED, Shell, needs_real_data


@needs_real_data
def test_a_flipped_and_resized_copy_across_anyones_split_fails_the_audit(tmp_path):
    lines = ["path,patient,split"]
    for n, file in enumerate(sorted((SHARED / "ebhi/Adenocarcinoma/image").iterdir())[::100]):
        Image.open(file).save(tmp_path / f"{n}.png")
        lines.append(f"{n}.png,p{n},{'train' if n < 5 else 'test'}")
    copy = Image.open(tmp_path / "0.png").transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    copy.resize((300, 300)).save(tmp_path / "copy.jpg")
    (tmp_path / "t.csv").write_text("\n".join([*lines, "copy.jpg,another,test"]))
    options = "--table", "t.csv", "--sheet", "pairs", "--format", "csv"
    report = Shell(tmp_path).bench("audit", *options, status=1).stdout
    assert [line.split(",")[0] for line in report.splitlines() if ",fail," in line] == [
        "near_duplicate"
    ]
    assert "0.png ~ copy.jpg" in report and (tmp_path / "pairs/sheet-1.png").exists()
