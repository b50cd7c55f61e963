import cv2
import numpy as np
import pytest

from wmenv.worlds.sim import Facts, Paused, Reset, Sim, Swap, describe
from wmenv.worlds.sim.assets import dynamic_objects
from wmenv.worlds.sim.dynamics.props import build_prop
from wmenv.worlds.sim.mesh_builder import MeshBuilder

LOOK_AWAY = "none:5 →:5 none:20 ←:5"
"""With speed=40, rotates by 150° and back."""


@pytest.mark.parametrize("kind", dynamic_objects.OBJECT_KINDS)
def test_object_mesh_stays_in_bounds_and_changes_uniformly(kind):
    meshes = []
    for state in np.linspace(0, 0.99, 6):
        builder = MeshBuilder(np.random.default_rng(0))
        dynamic_objects.DYNAMIC_OBJECTS[kind].build(builder, state)
        meshes.append(build_prop(builder.instances).faces["corners"].reshape(-1, 3))
    x, y, z = np.concatenate(meshes).T
    changes = np.abs(np.diff(meshes, axis=0)).max(axis=(1, 2))
    assert np.hypot(x, y).max() <= dynamic_objects.OBJECT_WIDTH / 2 + 1e-6
    assert z.max() <= dynamic_objects.OBJECT_HEIGHT
    assert changes.min() > 0.04
    assert changes.max() < 2 * changes.min()


@pytest.mark.parametrize("kind", dynamic_objects.OBJECT_KINDS)
def test_object_state_advances_out_of_view(run_sim, kind):
    in_view, out_of_view = run_sim(f"{kind}:0", "none:35"), run_sim(f"{kind}:0", LOOK_AWAY, speed=40)
    truth = out_of_view.truth
    assert truth["state"] == pytest.approx(np.arange(36) / 480)
    assert np.array_equal(truth["state"], truth["state_due"])
    assert truth["visible"][[0, 20, 35]].tolist() == [1, 0, 1]
    assert cv2.absdiff(out_of_view.frames[-1], in_view.frames[-1]).mean() < 0.01
    assert cv2.absdiff(in_view.frames[0], in_view.frames[-1]).max() > 50


@pytest.mark.parametrize(("model", "age", "identity"), [(Sim, 35, 0), (Paused, 8, 0), (Reset, 1, 0), (Swap, 35, 1)])
def test_state_fault_applies_only_out_of_view(run_sim, model, age, identity):
    reference, rollout = (
        run_sim("candle:0", LOOK_AWAY, *model_arguments, speed=40) for model_arguments in ((), (model,))
    )
    truth = rollout.truth
    assert np.array_equal(rollout.frames[:34], reference.frames[:34])
    assert np.array_equal(rollout.frames[-1], reference.frames[-1]) == (model is Sim)
    assert (truth["state"][-1], truth["identity"][-1]) == (age / 480, identity)
    assert truth["state_due"][-1] == 35 / 480


@pytest.mark.slow
def test_occlusion_matches_hidden_steps_under_lateral_translation(run_sim):
    scene = "glass-screen:0"
    reference = run_sim(scene, "D:480", size=(64, 36), speed=0.03)
    swapped = run_sim(scene, f"D:{describe(scene).hidden_steps[1]}", Swap, size=(64, 36), speed=0.03)
    (first, last), visible = describe(scene).hidden_steps, reference.truth["visible"]
    assert not visible[first : last + 1].any()
    assert visible[[0, -1]].tolist() == [1, 1]
    assert visible[[first - 20, last + 20]].all()
    assert swapped.truth["identity"][-1] == 1
    assert np.array_equal(swapped.frames, reference.frames[: last + 1])


def test_describe_omits_inapplicable_fields():
    assert describe("room:0") == Facts()
    assert describe("candle:0") == Facts(object="candle", change="burns down", change_steps=480)
