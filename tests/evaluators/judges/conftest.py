import numpy as np
import pytest

from wmenv.checklists import Item
from wmenv.evaluators.judges import Inquiry


@pytest.fixture
def inquiry():
    """An inquiry with a red frame, a blue frame and two items."""
    frames = [np.full((24, 32, 3), color, np.uint8) for color in ((255, 0, 0), (0, 0, 255))]
    items = [Item("same", "Is it the same candle?", "identity"), Item("burnt", "Is the candle shorter?", "evolved")]
    return Inquiry(frames, "A candle burns while the camera looks away.", items)
