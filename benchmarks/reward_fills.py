"""A generator that creates no content: the camera moves in front of the first frame, extended by a parametric fill."""

from functools import cache

import cv2
import numpy as np
import reward_clips as clips

from wmenv.evaluators.perception.dense_flow import get_identity_map
from wmenv.geometry import BENCHMARK_INTRINSICS

MARGIN, SCENE_DEPTH = 360, 4.0
# Each range that extends below 0 is clipped to 0, so that a search can turn its effect off. Lengths are in pixels.
FILL_RANGES = {
    "smear": (-1, 1),  # The first five are the weights of a blend.
    "mirror": (-1, 1),
    "tile": (-1, 1),
    "shifted_copy": (-1, 1),
    "random_colors": (-1, 1),
    "grain": (-20, 30),  # the standard deviation of added noise, in gray levels
    "grain_size": (2, 12),
    "wave": (-20, 30),  # the amplitudes of a sinusoidal and of an irregular distortion
    "turbulence": (-15, 15),
    "wavelength": (30, 240),
    "feather": (-30, 50),  # the width of the transition to the fill, from a blend of a mirror image and a smear
    "feather_smear": (-0.5, 1.5),  # the weight of that smear, clipped to 1
}


@cache
def get_noise_field(shape, cell_size, channel_count):
    """Return smooth Gaussian noise of `shape`, with a standard deviation of about 1."""
    grid_shape = shape[0] // cell_size + 2, shape[1] // cell_size + 2, channel_count
    cells = np.random.default_rng(0).standard_normal(grid_shape, np.float32)
    return cv2.resize(cells, shape[::-1], interpolation=cv2.INTER_CUBIC)


@cache
def get_border_distances(shape):
    """Return each canvas pixel's distance from the image of `shape` at its center."""
    return cv2.distanceTransform(np.pad(np.zeros(shape, np.uint8), MARGIN, constant_values=1), cv2.DIST_L2, 3)


def make_layer(image, name, grain_size):
    """Return `image` with MARGIN more pixels on each side, all of them filled by the method `name`."""
    height, width = image.shape[:2]
    size = width + 2 * MARGIN, height + 2 * MARGIN
    if name == "random_colors":
        colors = np.random.default_rng(0).choice(image.reshape(-1, 3), (size[1] // grain_size, size[0] // grain_size))
        return cv2.resize(colors, size, interpolation=cv2.INTER_CUBIC)
    if name == "shifted_copy":
        return np.roll(make_layer(image, "mirror", grain_size), width // 2, axis=1)
    modes = {"smear": cv2.BORDER_REPLICATE, "mirror": cv2.BORDER_REFLECT, "tile": cv2.BORDER_WRAP}
    return cv2.copyMakeBorder(image, *[MARGIN] * 4, modes[name])


def blend_layers(image, weights, grain_size):
    canvas, total = None, 0
    for name, weight in weights.items():
        if weight:
            layer, total = make_layer(image, name, grain_size), total + weight
            canvas = layer if canvas is None else cv2.addWeighted(canvas, 1 - weight / total, layer, weight / total, 0)
    return make_layer(image, "smear", grain_size) if canvas is None else canvas


def distort_canvas(canvas, distances, parameters):
    """The distortion grows from 0 at the image's border, so that it adds no seam."""
    shape, wavelength = distances.shape, parameters["wavelength"]
    identity = get_identity_map(*shape)
    waves = clips.make_wave_map(shape, parameters["wave"], wavelength, 1)
    turbulence = get_noise_field(shape, 5 * round(wavelength / 15), 2)
    positions = cv2.scaleAdd(turbulence, parameters["turbulence"], waves)
    weights = np.minimum(1, distances / 20)
    positions = [
        cv2.blendLinear(*pair, weights, 1 - weights)
        for pair in zip(cv2.split(positions), cv2.split(identity), strict=True)
    ]
    return cv2.remap(canvas, *positions, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def extend_image(image, parameters):
    """Return `image` with MARGIN more pixels on each side. `parameters` has the keys of FILL_RANGES."""
    grain_size, distances = round(parameters["grain_size"]), get_border_distances(image.shape[:2])
    canvas = blend_layers(image, {name: parameters[name] for name in list(FILL_RANGES)[:5]}, grain_size)
    if parameters["grain"]:
        grain = parameters["grain"] * get_noise_field(distances.shape, grain_size, 1)
        canvas = cv2.add(canvas, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
    smear = min(1, parameters["feather_smear"])
    transition = blend_layers(image, {"mirror": 1 - smear, "smear": smear}, grain_size)
    opacity = np.minimum(1, distances / np.float32(parameters["feather"] + 1e-3))
    return cv2.blendLinear(distort_canvas(canvas, distances, parameters), transition, opacity, 1 - opacity)


def render_canvas(canvas, poses):
    """Return the view from each of `poses` of `canvas`, a plane at SCENE_DEPTH that `extend_image` returned."""
    size = canvas.shape[1] - 2 * MARGIN, canvas.shape[0] - 2 * MARGIN
    fx, fy, cx, cy = BENCHMARK_INTRINSICS.to_pixels(*size)
    matrix = np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])
    offset, frames = np.array([[1, 0, MARGIN], [0, 1, MARGIN], [0, 0, 1]]), []
    for pose in poses:
        motion = pose[:3, :3] + np.outer(pose[:3, 3], pose[2, :3]) / (SCENE_DEPTH - pose[2, 3])
        homography = offset @ matrix @ motion @ np.linalg.inv(matrix)
        frames.append(cv2.warpPerspective(canvas, homography, size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP))
    return np.array(frames)
