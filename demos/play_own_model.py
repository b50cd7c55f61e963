"""Control a custom model with the keyboard: python demos/play_own_model.py [IMAGE]

The equivalent command: wmenv play --model demos/own_camera_model.py:Poster --image IMAGE
"""

import sys

from own_camera_model import Poster

from wmenv.play import play

play(Poster(width=832, height=480), image=sys.argv[1] if sys.argv[1:] else None)
