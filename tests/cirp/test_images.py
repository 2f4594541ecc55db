import io

import numpy as np
import pytest
from PIL import Image

from cirp.backbones.pixels import read_pixels
from cirp.images import MAX_PIXELS, BadImage, open_image

GREYS = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)
LOOK = np.stack([GREYS] * 3, axis=-1)


def saved(image, form="PNG", **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize(
    "file",
    [
        saved(Image.fromarray(GREYS)),
        saved(Image.fromarray(GREYS.astype(np.uint16) * 257)),
        saved(Image.fromarray(LOOK).convert("CMYK"), "TIFF"),
        saved(Image.fromarray(GREYS).convert("P")),
    ],
    ids=["grey", "16-bit", "cmyk", "palette"],
)
def test_every_mode_looks_the_same(file):
    np.testing.assert_array_equal(open_image(file), LOOK)


def test_transparency_is_white():
    palette = Image.new("P", (2, 2))
    for file in (saved(Image.new("RGBA", (2, 2))), saved(Image.new("LA", (2, 2))), saved(palette, transparency=0)):
        assert (np.asarray(open_image(file)) == 255).all()


def test_a_photo_taken_sideways_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6  # "turn it clockwise"
    np.testing.assert_array_equal(open_image(saved(Image.fromarray(np.rot90(LOOK)), exif=exif)), LOOK)


def test_bad_files_are_refused_without_their_path(tmp_path):
    whole = saved(Image.effect_noise((64, 64), 50), "JPEG").getvalue()
    (tmp_path / "cut.jpg").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "page.jpg").write_text("<html>")
    Image.new("1", (8_000, MAX_PIXELS // 8_000 + 1)).save(tmp_path / "huge.png")
    for name, cause in {"cut.jpg": "read", "page.jpg": "format", "huge.png": "pixels", "absent.jpg": "read"}.items():
        with pytest.raises(BadImage, match=cause) as caught:
            open_image(tmp_path / name)
        assert str(tmp_path) not in str(caught.value)


def test_a_thin_strip_is_cropped_to_its_centre(tmp_path):
    strip = Image.new("L", (200_000, 1))
    strip.paste(200, (99_900, 0, 100_100, 1))
    strip.save(tmp_path / "strip.png")
    (pixels,) = read_pixels(np.array, [str(tmp_path / "strip.png")])
    assert pixels.shape == (1, 20, 3) and (pixels == 200).all()


def test_augmentation_follows_its_seed(catalogue):
    first, again, other = read_pixels(np.array, [catalogue[1][0]] * 3, [(0, 1), (0, 1), (0, 2)])
    assert np.array_equal(first, again) and not np.array_equal(first, other)
