"""Settings of the curation pipeline."""

import msgspec


class CurationConfig(msgspec.Struct, frozen=True, kw_only=True):
    """The field names are the options of `wmenv cases` and are stored in suite.json."""

    width: int = 832
    height: int = 480
    fps: float = 16
    frames: int = 81
    sequence_fps: float = 10
    """Frame rate of an image sequence without timestamps."""

    density: float = 0.06
    """The fraction of anomalous frames in a kept span must be below this."""
    merge: float = 0.3
    """Maximum gap in seconds across which clean spans are merged."""
    shortest: float = 2.5
    """Minimum duration of a kept span, in seconds."""
    exposure: float = 0.75
    """Maximum fraction of black, or of white, pixels in a frame."""
    blur: float = 0.45
    """Minimum sharpness."""
    colour_jump: float = 20
    """Maximum deviation of a frame's mean color from the median of its neighbors, in levels of 255."""
    cut: float = 0.55
    """Edge-map distance between consecutive frames above which there is a cut."""

    most: int | None = None
    """Maximum number of first frames. None keeps all except near-duplicates."""

    @property
    def seconds(self) -> float:
        return (self.frames - 1) / self.fps
