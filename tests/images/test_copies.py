import numpy as np
import pytest
from PIL import Image, ImageOps

from bench.cohort.demo.drawing import draw_field
from bench.cohort.demo.plan import plan_cohort
from bench.cohort.relations import linked_groups
from bench.images.copies.candidates import MOST_PER_IMAGE, Shortlist
from bench.images.copies.confirmation import Match, confirm
from bench.images.copies.neighbours import NEIGHBOURS, Forest, squared_distances
from bench.images.copies.search import find_copies
from bench.images.copies.sheet import MOST_SHOWN, Shown, draw_sheet
from bench.images.copies.signatures import signature_of
from bench.spec.errors import BenchError
from benchmarks.copies import recall, scale
from benchmarks.planted_copies import KINDS, MARKS, marked, saved_again, texture
from tests.support import needs_real_data


def saved(folder, images):
    paths = [folder / f"{at:03}.bmp" for at in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        image.save(path)
    return paths


def pairs_among(folder, images):
    paths = saved(folder, images)
    place = {str(path): at for at, path in enumerate(paths)}
    return {(place[pair.first], place[pair.second]) for pair in find_copies(paths)}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_copy_is_found_and_nothing_else(tmp_path, kind):
    random, images = np.random.default_rng(0), [texture(seed) for seed in range(12)]
    copies = [KINDS[kind](image, random) for image in images[:4]]
    assert pairs_among(tmp_path, images + copies) == {(at, at + 12) for at in range(4)}


@pytest.mark.parametrize(("rotation", "size"), [(0, 224), (37, 224), (270, 224), (90, 130)])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_match_tells_the_flip_and_the_turn(mirrored, rotation, size):
    image = texture(0)
    copy = (ImageOps.mirror(image) if mirrored else image).rotate(rotation).resize((size, 224))
    match = confirm(signature_of(image), signature_of(copy))
    assert match.mirrored == mirrored
    assert abs((match.rotation - rotation + 180) % 360 - 180) <= 1


def test_neighbouring_fields_are_copies_only_if_they_overlap_much(tmp_path):
    wide = texture(0, 448)
    fields = [wide.crop((left, 0, left + 224, 224)) for left in (0, 60, 210)]
    assert pairs_among(tmp_path, fields[:2]) == {(0, 1)}
    assert not pairs_among(tmp_path, fields[::2])


@pytest.mark.parametrize("mark", MARKS)
def test_what_a_microscope_adds_to_every_field_joins_nothing(tmp_path, mark):
    random, images = np.random.default_rng(0), []
    for seed in range(8):
        speck = Image.new("RGB", (224, 224), (238, 238, 238))
        speck.paste(texture(seed + 100, 50), (70, 70))
        glass = Image.fromarray(random.normal(235, 3, (224, 224, 3)).astype(np.uint8))
        images += [texture(seed), speck, glass, Image.new("RGB", (224, 224), (200 + seed,) * 3)]
    images = [marked(image, mark) for image in images]
    assert pairs_among(tmp_path, [*images, saved_again(images[0], random)]) == {(0, 32)}


def test_noise_and_odd_shapes_join_nothing(tmp_path):
    random, shapes = np.random.default_rng(0), [(1, 1), (3, 3000), (8, 8), (32, 32), (224, 224)]
    images = [Image.fromarray(random.integers(0, 256, (*s, 3), np.uint8)) for s in shapes * 8]
    assert not pairs_among(tmp_path, images)
    assert find_copies([]) == find_copies([tmp_path / "000.bmp"]) == []


def test_the_demos_fields_are_joined_only_to_their_other_focuses(tmp_path):
    pictures = [each for each in plan_cohort(0) if each.patient_seed[1] % 12 < 3]
    pairs = pairs_among(tmp_path, [draw_field(each) for each in pictures])
    assert all(pictures[a].field_seed == pictures[b].field_seed for a, b in pairs)
    linked = {at for pair in pairs for at in pair}
    assert linked >= {at for at, each in enumerate(pictures) if each.defocus} != set()


def test_close_copies_do_not_hide_a_looser_one(tmp_path):
    random, field = np.random.default_rng(0), texture(0)
    views = field, field.crop((20, 20, 190, 200))
    pairs = pairs_among(tmp_path, [saved_again(view, random) for view in views for _ in range(12)])
    groups = linked_groups(pairs)
    assert len(groups) == 24 and set(groups.values()) == {0}


def test_a_mark_in_every_image_leaves_the_candidates_few():
    blank = signature_of(marked(Image.new("RGB", (224, 224), "white"), "scale bar"))
    pairs = Shortlist([blank] * 1000, 1000).pairs(np.arange(1000))
    assert 0 < len(pairs) <= 1000 * (MOST_PER_IMAGE + NEIGHBOURS)


def test_the_forest_finds_close_descriptors_with_exact_arithmetic():
    random = np.random.default_rng(0)
    points = random.integers(0, 250, (3000, 128), np.uint8)
    points = np.vstack([points, points + random.integers(0, 6, points.shape, np.uint8)])
    found = Forest(points).nearest(np.arange(6000))
    assert (found[:3000] == np.arange(3000, 6000)[:, None]).any(1).mean() > 0.99
    exact = ((points[:50, None].astype(int) - points[:50]) ** 2).sum(2)
    assert np.array_equal(squared_distances(points[:50], points[:50]), exact)


def test_the_order_of_files_and_the_threads_change_nothing(tmp_path, monkeypatch):
    random, images = np.random.default_rng(0), [texture(seed) for seed in range(10)]
    paths = saved(tmp_path, images + [KINDS["any angle"](each, random) for each in images])
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = find_copies(paths)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert find_copies(paths[::-1]) == alone != []


def test_an_unreadable_file_is_named(tmp_path):
    (tmp_path / "notes.png").write_text("text")
    with pytest.raises(BenchError, match=r"notes\.png cannot be read"):
        find_copies([tmp_path / "notes.png"])


def test_the_sheet_turns_a_copy_back_and_keeps_to_a_few_pages(tmp_path):
    files = saved(tmp_path, [texture(0), ImageOps.mirror(texture(0)).rotate(90)])
    pair = Shown(tuple(files), ("é" * 200, "two\nlines"), Match(1, 1, True, 90))
    assert len(draw_sheet([pair] * (MOST_SHOWN + 50), tmp_path / "sheet")) == 4
    [page] = draw_sheet([pair], tmp_path / "sheet")
    assert list(page.parent.iterdir()) == [page]
    pixels = np.asarray(Image.open(page))
    assert np.array_equal(pixels[8:232, 8:232], texture(0))
    assert np.array_equal(pixels[8:232, 240:464], texture(0))


def test_the_scale_benchmark_finds_what_it_plants():
    assert [row.split("|")[-2] for row in scale((50, 100))] == [
        " 1 of 1 copies, 0 false ",
        " 2 of 2 copies, 0 false ",
    ]


@needs_real_data
def test_copies_planted_in_ebhi_are_found_and_no_patients_are_joined():
    *kinds, mistakes = (float(row.split("|")[-2].strip(" %")) for row in recall(per_kind=20))
    assert np.mean(kinds) >= 95 and min(kinds) >= 85
    assert mistakes < 0.1
