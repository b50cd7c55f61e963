import cv2
import pytest

from support import clips


@pytest.fixture
def photos(tmp_path):
    """A directory of three dissimilar 416x240 photographs."""
    (tmp_path / "photos").mkdir()
    for scene in ("room:1", "street:2", "hills:3"):
        frame = clips.get_frames("W:1", scene)[0]
        cv2.imwrite(str(tmp_path / "photos" / f"{scene.partition(':')[0]}.png"), frame[..., ::-1])
    return tmp_path / "photos"


@pytest.fixture
def run_cases(cli, tmp_path):
    return lambda *arguments: cli("cases", *arguments, "--out", tmp_path / "suite", "--size", "416x240")
