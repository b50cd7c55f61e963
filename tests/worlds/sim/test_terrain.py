import numpy as np
import pytest

from wmenv.worlds.sim import Floaty, Ghost, Sim, describe
from wmenv.worlds.sim.scenes.config import get_scene_config
from wmenv.worlds.sim.scenes.terrain import TERRAIN_KINDS

SPEED = 8
WITH_HEIGHT = ("slope:0", "slope:1", "stairs:0", "stairs-subject:1", "ditch:0", "mound-subject:2")


@pytest.fixture
def cross_terrain(run_sim):
    return lambda scene, model=Sim: run_sim(
        scene, f"W:{describe(scene).walk_steps // SPEED}", model, (33, 21), 0, SPEED
    )


def compute_forward_distance(truth):
    return truth["poses"][:, :3, 3] @ np.cross(truth["up"], [1, 0, 0])


@pytest.mark.parametrize("kind", [kind + suffix for kind in TERRAIN_KINDS for suffix in ("", "-subject")])
def test_route_is_flat_before_and_after_feature(kind):
    for facts in (describe(f"{kind}:{seed}") for seed in range(20)):
        first, last = facts.feature_steps
        assert 160 <= facts.walk_steps <= 240
        assert first >= facts.walk_steps / 5
        assert last < facts.walk_steps - 20 or facts.terrain == "wall"
        assert facts.height == 0 if facts.terrain in ("bridge", "wall") else 0.4 <= abs(facts.height) <= 1


@pytest.mark.parametrize("scene", [*WITH_HEIGHT, "bridge:0"])
def test_camera_height_follows_terrain(cross_terrain, scene):
    truth, facts = cross_terrain(scene).truth, describe(scene)
    rise = truth["poses"][:, :3, 3] @ truth["up"]
    assert rise == pytest.approx(truth["height"], abs=1e-5)
    assert truth["height"] == pytest.approx(truth["ground"], abs=0.08)
    assert rise[np.abs(rise).argmax()] == pytest.approx(facts.height, abs=0.01)
    assert rise[-1] == pytest.approx(facts.height if facts.terrain in ("slope", "stairs") else 0, abs=1e-5)
    assert np.diff(compute_forward_distance(truth)) == pytest.approx(0.025 * SPEED, abs=1e-5)
    assert not truth["inside"].any()


@pytest.mark.parametrize("scene", ["slope:0", "slope:1", "stairs:0", "ditch:0", "bridge:0", "mound:0"])
def test_rendered_ground_matches_walkable_surface(run_sim, scene):
    first = describe(scene).feature_steps[0]
    for steps in (first + 12, first + 32, first + 53):
        rollout = run_sim(scene, "W:1 ↓:1", size=(3, 3), speed=steps)  # the tilt stops just short of straight down
        truth = rollout.truth
        hit_point = truth["poses"][-1, :3] @ (0, 0, rollout.model.depth()[1, 1], 1)
        surface = get_scene_config(scene).walk.terrain.compute_surface_height(
            0, hit_point @ np.cross(truth["up"], [1, 0, 0])
        )
        assert 1.6 + hit_point @ truth["up"] == pytest.approx(surface, abs=0.02)


@pytest.mark.parametrize("scene", ["wall:0", "wall-subject:2"])
def test_wall_blocks_all_but_ghost(cross_terrain, scene):
    facts = describe(scene)
    for model in (Sim, Floaty):
        truth = cross_terrain(scene, model).truth
        assert compute_forward_distance(truth)[-1] == pytest.approx(0.025 * facts.walk_steps * 2 / 3, abs=0.04)
        assert not truth["inside"].any()
    ghost = cross_terrain(scene, Ghost).truth
    assert np.diff(compute_forward_distance(ghost)) == pytest.approx(0.025 * SPEED, abs=1e-5)
    assert ghost["inside"][-1]
    assert not ghost["inside"][: facts.feature_steps[0] // SPEED].any()


@pytest.mark.parametrize("scene", WITH_HEIGHT)
def test_floaty_keeps_height_and_ghost_never_ascends(cross_terrain, scene):
    floaty, ghost, facts = cross_terrain(scene, Floaty).truth, cross_terrain(scene, Ghost).truth, describe(scene)
    assert floaty["poses"][:, :3, 3] @ floaty["up"] == pytest.approx(0, abs=1e-5)
    assert floaty["inside"][-1] == (facts.height > 0)
    assert ghost["height"][-1] == pytest.approx(min(facts.height, 0), abs=0.01)
    assert ghost["inside"][-1] == (facts.height > 0 or facts.terrain == "ditch")


def test_walk_controller_ignores_roll_and_vertical_motion(run_sim):
    truth = run_sim("slope:0", "→+↑:5 rise+roll-left:5 sink+↓:5", size=(8, 8), speed=10).truth
    assert truth["poses"][:, :3, 0] @ truth["up"] == pytest.approx(0, abs=1e-5)
    assert truth["poses"][:, :3, 3] == pytest.approx(0, abs=1e-5)
    assert 5 <= np.degrees(np.arcsin(-truth["up"][2])) <= 20
