"""Compares the rotation conversions with scipy's, which computed the digests of stored cases."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from wmenv import geometry


def make_rotation_vectors(angles):
    axes = np.random.default_rng(0).normal(size=(len(angles), 3))
    return axes * (np.asarray(angles) / np.linalg.norm(axes, axis=1))[:, None]


@pytest.mark.parametrize("angle", [0, 1e-9, 0.01, 2, np.pi - 1e-9])
def test_rotation_conversions_match_scipy(angle):
    vectors = make_rotation_vectors([angle] * 50)
    matrices = Rotation.from_rotvec(vectors).as_matrix()
    np.testing.assert_allclose(geometry.compose_poses(vectors, vectors)[:, :3, :3], matrices, atol=1e-14)
    np.testing.assert_allclose(geometry.log_so3(matrices), vectors, atol=1e-14)


def test_interpolate_poses_matches_slerp_and_clamps():
    times, queries = np.array([0, 1, 4, 4.5]), np.array([-1, 0, 0.3, 1, 2, 4.5, 9])
    vectors = make_rotation_vectors([0.1, 3, 1, 2])
    poses = geometry.interpolate_poses(times, geometry.compose_poses(vectors, vectors), queries)
    expected = Slerp(times, Rotation.from_rotvec(vectors))(queries.clip(0, 4.5)).as_matrix()
    np.testing.assert_allclose(poses[:, :3, :3], expected, atol=1e-14)


def test_pose_deltas_use_nearest_rotation():
    vectors = make_rotation_vectors([0, 1])
    poses = geometry.compose_poses(0 * vectors, vectors)
    poses[1, :3, :3] @= np.eye(3) + 0.003 * np.ones((3, 3))  # a symmetric factor leaves the nearest rotation unchanged
    np.testing.assert_allclose(geometry.compute_pose_deltas(poses)[0, 3:], vectors[1], atol=1e-14)
