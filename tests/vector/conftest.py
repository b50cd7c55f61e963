import cv2
import numpy as np
import pytest

import wmenv
from support import batched_models


@pytest.fixture(scope="session")
def image_case(tmp_path_factory):
    """A case that needs no simulator scene."""
    path = tmp_path_factory.mktemp("images") / "start.png"
    shape = batched_models.HEIGHT, batched_models.WIDTH, 3
    cv2.imwrite(str(path), np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
    return wmenv.Case(id="start", image=str(path))
