"""The pygame front end. It uses only the API common to pygame and pygame-ce, since either may be installed."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
