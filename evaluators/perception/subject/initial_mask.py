"""Convert the user's subject box or mask to a mask at the working resolution."""

import cv2
import numpy as np

from wmenv.cases import Subject
from wmenv.errors import InputError
from wmenv.evaluators.perception.frame_pyramid import FramePyramid
from wmenv.geometry import BENCHMARK_INTRINSICS
from wmenv.io.images import fit_image, read_mask

MIN_MASK_PIXELS = 16  # at the working resolution
MAX_MASK_FRACTION = 0.8  # a larger mask leaves too little background for camera estimation


def build_initial_mask(subject: Subject, pyramid: FramePyramid) -> np.ndarray:
    """Return a float32 mask with the shape of `pyramid.gray`: 1 inside the subject's box or mask, 0 elsewhere."""
    height, width = pyramid.native.shape[:2]
    if subject.box is None:
        if subject.mask is None:
            raise InputError("the subject has no box or mask to initialize tracking")
        name, region = subject.mask, resize_mask(pyramid, read_mask(subject.mask))
    else:
        edges = np.array(subject.box)
        if not subject.in_pixels:
            edges = edges * max(width, height * (subject.aspect or 0)) + [width / 2, height / 2] * 2
        left, top, right, bottom = np.rint(edges).clip(0, [width, height] * 2).astype(int)
        native = np.zeros((height, width), bool)
        native[top:bottom, left:right] = True
        name, region = "the box " + ",".join(f"{edge:.0f}" for edge in edges), resize_mask(pyramid, native)
    return validate_initial_mask(region, name, pyramid)


def validate_initial_mask(region: np.ndarray, name: str, pyramid: FramePyramid) -> np.ndarray:
    height, width = pyramid.native.shape[:2]
    if region.sum() < MIN_MASK_PIXELS:
        raise InputError(f"{name} marks too little of the first frame ({width}x{height}) to track a subject")
    if region.mean() > MAX_MASK_FRACTION:
        raise InputError(f"{name} marks {region.mean():.0%} of the first frame; it should mark the subject alone")
    return region


def resize_mask(pyramid: FramePyramid, mask: np.ndarray) -> np.ndarray:
    """Resize a full-frame `mask` to the working resolution. Center-crop another aspect ratio, as for a case's image."""
    height, width = pyramid.native.shape[:2]
    native, _ = fit_image(mask.astype(np.uint8) * 255, BENCHMARK_INTRINSICS, width, height)
    resized = cv2.resize(native[pyramid.crop], pyramid.gray.shape[::-1], interpolation=cv2.INTER_AREA)
    return (resized > 127).astype(np.float32)
