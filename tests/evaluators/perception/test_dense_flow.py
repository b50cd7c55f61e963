import cv2
import numpy as np
import pytest

from wmenv.evaluators.perception.dense_flow import compute_flow, get_identity_map, warp_image
from wmenv.evaluators.perception.image_statistics import estimate_noise_level


def make_texture(height, width):
    noise = np.random.default_rng(0).normal(size=(height, width))
    texture = sum(sigma * cv2.GaussianBlur(noise, (0, 0), sigma) for sigma in (1.5, 4, 10))
    return cv2.normalize(texture, None, 0, 200, cv2.NORM_MINMAX, cv2.CV_8U)


@pytest.mark.parametrize(("full_resolution", "max_error"), [(True, 0.15), (False, 0.4)])
@pytest.mark.parametrize("shape", [(120, 208), (117, 213)])
def test_flow_recovers_a_zoom_and_a_shift_despite_a_brightness_change(shape, full_resolution, max_error):
    target, expected = make_texture(*shape), 0.03 * get_identity_map(*shape) + np.float32([-9, 2])
    flow = compute_flow(warp_image(target, expected), target + 20, full_resolution)
    assert np.median(np.linalg.norm(flow - expected, axis=2)) < max_error


@pytest.mark.parametrize("full_resolution", [True, False])
@pytest.mark.parametrize("shape", [(1, 1), (7, 400), (400, 9), (49, 51)])
def test_flow_is_zero_between_equal_images_and_finite_between_unrelated_ones(shape, full_resolution):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    blank, stripes = np.zeros_like(noise), (np.indices(shape).sum(axis=0) // 4 % 2 * 255).astype(np.uint8)
    for image in (noise, blank, stripes):
        assert np.array_equal(compute_flow(image, image, full_resolution), np.zeros((*shape, 2)))
        assert np.isfinite(compute_flow(image, noise[::-1], full_resolution)).all()


def test_flow_rejects_images_of_different_shapes():
    with pytest.raises(ValueError, match=r"shape \(60, 60\) and target has shape \(60, 50\)"):
        compute_flow(make_texture(60, 60), make_texture(60, 50))


@pytest.mark.parametrize("shape", [(240, 416), (221, 401), (8, 12)])
def test_noise_level_equals_that_of_a_separable_filter(shape):
    gray, kernel = np.random.default_rng(0).integers(0, 256, shape, np.uint8), np.array([1, -2, 1]) / np.sqrt(6)
    (rows, columns), energy = np.minimum(shape, (9, 16)), cv2.sepFilter2D(gray, cv2.CV_64F, kernel, kernel) ** 2
    cells = energy[: shape[0] - shape[0] % rows, : shape[1] - shape[1] % columns]
    means = cells.reshape(rows, shape[0] // rows, columns, -1).mean(axis=(1, 3))
    assert estimate_noise_level(gray) == pytest.approx(np.sort(means, axis=None)[means.size // 5] ** 0.5, rel=1e-4)
