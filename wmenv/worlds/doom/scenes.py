"""Scene names: "freedoom:N" is a start point in level N % 32 + 1."""

import re
import zlib

from wmenv.errors import UnsupportedError

SCENE_KIND = "freedoom"
SCENE_PROMPT = "A level of a 1990s video game, seen in the first person."
FREE_FLIGHT_KINDS = ("room", "street", "hills")


def parse_scene_seed(scene: str | None) -> int:
    """Return N for "freedoom:N". A free-flight scene of the simulator stands for the seed that its name hashes to."""
    if match := re.fullmatch(f"{SCENE_KIND}:([0-9]+)", scene or ""):
        return int(match[1])
    if scene and scene.partition(":")[0] in FREE_FLIGHT_KINDS:
        return zlib.crc32(scene.encode())
    raise UnsupportedError(f"ViZDoom has no scene {scene!r}; expected a seed such as '{SCENE_KIND}:7'")
