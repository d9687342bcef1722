import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.color import hdx_from_rgb, rgb_from_hdx, separate_stains

from bench.cohort.demo.drawing import draw_field
from bench.cohort.demo.plan import plan_cohort
from bench.evaluation.explanation import TileValues, overlap
from bench.features.hdab import WIDTH, describe
from bench.images.perturbations import perturb, scale_dab
from bench.images.stains import Stains
from bench.spec.params import Robustness

SETTINGS = Robustness()


def stained(haematoxylin, dab):
    """Mixed with scikit-image's vectors, on white."""
    density = np.stack([haematoxylin, dab], -1) @ rgb_from_hdx[:2]
    return Image.fromarray(np.rint(255 * 10**-density).astype(np.uint8))


def amounts(image):
    return np.moveaxis(6 * separate_stains(np.asarray(image), hdx_from_rgb), -1, 0)[:2]


BLUE, BROWN = np.random.default_rng(0).uniform(0.15, 0.6, (2, 40, 40))
BLUE[:20] = BROWN[:20] = 0
FIELD = stained(BLUE, BROWN)


def test_a_stain_factor_of_one_changes_no_pixel():
    noise = np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)
    for image in (Image.fromarray(noise), draw_field(plan_cohort(0)[0]), Image.new("RGB", (9, 9))):
        assert np.array_equal(scale_dab(Stains(image, SETTINGS), 1), image)


@pytest.mark.parametrize(
    ("name", "blue", "brown"),
    [
        ("dab-minus-25", 1, 0.75),
        ("dab-plus-25", 1, 1.25),
        ("dab-removed", 1, 0),
        ("dab-only", 0, 1),
        ("haematoxylin-only", 1, 0),
    ],
)
def test_each_stain_changes_as_named_and_the_other_does_not(name, blue, brown):
    after = amounts(perturb(FIELD, name, SETTINGS))
    np.testing.assert_allclose(after, [blue * BLUE, brown * BROWN], atol=0.025)


def test_the_other_perturbations_on_pixels():
    pixels = np.asarray(FIELD).astype(float)
    blurred, grey, mask, background = (
        np.asarray(perturb(FIELD, name, SETTINGS))
        for name in ("blur", "grayscale", "tissue-mask-only", "background-only")
    )
    np.testing.assert_allclose(
        blurred[8:-8, 8:-8], gaussian_filter(pixels, (2, 2, 0))[8:-8, 8:-8], atol=4
    )
    np.testing.assert_allclose(
        grey, (pixels @ [0.299, 0.587, 0.114])[..., None].repeat(3, 2), atol=0.51
    )
    assert (set(mask[:20].ravel()), set(mask[20:].ravel())) == ({255}, {128})
    assert set(background.ravel()) == {255}


def test_tinted_glass_is_not_read_as_stain():
    tinted = Image.fromarray(np.rint(np.asarray(FIELD) * [0.98, 0.93, 0.88]).astype(np.uint8))
    np.testing.assert_allclose(Stains(tinted, SETTINGS).dab, BROWN, atol=0.02)


def test_hdab_measures_a_field_whose_answers_are_known():
    blue, brown = np.zeros((2, 100, 100))
    blue[:50], brown[10:13, 10:50], brown[40:42, 90:92] = 0.3, 0.8, 0.8
    measures = describe(stained(blue, brown), SETTINGS)
    share = 124 / 5000
    assert measures == pytest.approx(
        {
            "tissue_fraction": 0.5,
            "dab_mean": 0.8 * share,
            "dab_sd": 0.8 * np.sqrt(share * (1 - share)),
            "dab_p50": 0,
            "dab_p90": 0,
            "dab_p99": 0.8,
            "dab_to_haematoxylin": 0.8 * share / 0.31,
            "dab_entropy": -share * np.log2(share) - (1 - share) * np.log2(1 - share),
            "components": np.log(3),
            "largest_area": 0.012,
            "largest_extent": np.hypot(44, 7) / np.hypot(100, 100),
            "stained_share_of_tissue": share,
            "stain_burden": 0.8 * 0.0124,
        },
        rel=0.08,
        abs=0.002,
    )
    assert list(describe(Image.new("RGB", (9, 9), "white"), SETTINGS).values()) == [0] * WIDTH


def test_attention_mass_and_the_pointing_game():
    dab, corners = np.zeros((10, 20), bool), np.array([[0, 0], [10, 0]])
    dab[:5, :2] = dab[4:7, 14:16] = True
    attention = np.array([0.25, 0.75])
    assert overlap(TileValues(attention, attention), corners, 10, dab) == pytest.approx(
        {
            "attention_in_dab": 0.25 * 0.1 + 0.75 * 0.06,
            "attention_in_dab_by_chance": 0.08,
            "pointing_game": 1,
            "top_tile_has_most_dab": 0,
        }
    )


def test_dim_glass_is_not_tissue():
    dim = Stains(Image.fromarray((0.8 * np.asarray(FIELD)).astype(np.uint8)), SETTINGS)
    assert np.array_equal(dim.tissue, BLUE > 0)
    np.testing.assert_allclose(dim.dab, BROWN, atol=0.03)


def test_removing_very_dark_dab_leaves_no_green():
    field = FIELD.copy()
    field.putpixel((5, 30), (60, 30, 10))
    red, green, _ = perturb(field, "dab-removed", SETTINGS).getpixel((5, 30))
    assert green - red < 15
