"""A custom metric and task: wmenv score clip.mp4 --program W --grade-by demos/own_task.py:lit"""

import numpy as np

import wmenv


def exposure(evidence):
    """Return the fraction of pixels that are neither underexposed nor overexposed."""
    return np.mean([((view > 15) & (view < 240)).mean() for view in evidence.views.values()])


lit = wmenv.Task("lit", ["trajectory_accuracy", exposure])
