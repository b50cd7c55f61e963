from pathlib import Path

import msgspec
import numpy as np
import pytest
from PIL import Image

import wmenv
from wmenv.io.images import read_image
from wmenv.suites.digests import compute_case_digests

PIXELS = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)


@pytest.mark.parametrize(
    "image",
    [PIXELS, PIXELS.transpose(2, 0, 1)[None], Image.fromarray(PIXELS).convert("RGBA")],
    ids=["HWC", "BCHW", "PIL"],
)
def test_in_memory_image_survives_serialization(image):
    case = msgspec.json.decode(msgspec.json.encode(wmenv.Case(id="a", image=image)), type=wmenv.Case)
    assert np.array_equal(read_image(case.image), PIXELS) and case.image_path is None


def test_env_starts_from_in_memory_image():
    frame, _ = wmenv.WorldEnv("photo", width=48, height=32).reset(options={"case": wmenv.Case(id="a", image=PIXELS)})
    assert np.abs(frame.astype(int) - PIXELS).mean() < 1


def test_case_accepts_path_object_and_rejects_floats():
    assert wmenv.Case(id="a", image=Path("a.png")).image_path == "a.png"
    with pytest.raises(ValueError, match="uint8"):
        wmenv.Case(id="a", image=PIXELS / 255)


def test_digest_depends_on_in_memory_pixels():
    first, same, other = compute_case_digests([wmenv.Case(id="a", image=image) for image in (PIXELS, PIXELS, ~PIXELS)])
    assert first == same != other
