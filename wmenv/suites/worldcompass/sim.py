"""The compass-sim suite: WorldCompass's tasks on simulator scenes. Case n does not depend on `cases_per_group`."""

from typing import Any

import msgspec

from wmenv.cases import Case, Subject, Terrain
from wmenv.geometry import BENCHMARK_INTRINSICS
from wmenv.programs import Program
from wmenv.suites.worldcompass.checklists import (
    OBJECT_PHRASES,
    TERRAIN_PHRASES,
    make_state_checklist,
    make_terrain_checklist,
)
from wmenv.worlds.sim import Facts, describe
from wmenv.worlds.sim.scenes.config import get_scene_config

SUBJECT_PROGRAMS = ("W:80", "D:80", "W:48 A:48", "S:80", "A:80", "W+D:80", "D:48 W:48", "W:48 S:48")
# (scene suffix, program). Each program lasts as long as the object's state change. The pans are 150°, 120° and 90°.
# In the screen scene the camera tilts down and back, so that a frozen video fails a gate. A lateral translation
# would be hard to distinguish from the motion of the screen.
OCCLUSION_PROGRAMS = (
    ("", "→:200 none:80 ←:200"),
    ("-screen", "↓:12 none:456 ↑:12"),
    ("", "←:160 none:160 →:160"),
    ("", "→:120 none:240 ←:120"),
)


def build_compass_sim_suite(cases_per_group: int = 12) -> list[Case]:
    """Build the suite. 12 cases per task cover every object-occlusion pair, and every terrain in both views."""
    return [
        make_case(index)
        for make_case in (_make_nth_subject_case, _make_nth_state_case, _make_nth_terrain_case)
        for index in range(cases_per_group)
    ]


def make_case_for_scene(scene: str, case_id: str) -> Case | None:
    """Return the state or terrain case for `scene`, or None if it has no dynamic object or terrain feature."""
    scene_info = describe(scene)
    if scene_info.object:
        return _make_state_case(scene, case_id, OCCLUSION_PROGRAMS[scene_info.hidden_steps is not None][1])
    return _make_terrain_case(scene, case_id) if scene_info.terrain else None


def _make_nth_subject_case(index: int) -> Case:
    scene = f"subject:{index}"
    scene_info = describe(scene)
    return Case(
        id=f"subject-{index:03}",
        scene=scene,
        program=Program.parse(SUBJECT_PROGRAMS[index % len(SUBJECT_PROGRAMS)]),
        task="subject",
        prompt=f"A {scene_info.subject} on level ground, seen from behind. The camera follows it.",
        subject=_make_subject(scene_info),
    )


def _make_nth_state_case(index: int) -> Case:
    kind = list(OBJECT_PHRASES)[index % len(OBJECT_PHRASES)]
    suffix, program = OCCLUSION_PROGRAMS[index % len(OCCLUSION_PROGRAMS)]
    return _make_state_case(f"{kind}{suffix}:{index}", f"state-{index:03}", program)


def _make_nth_terrain_case(index: int) -> Case:
    cycle, kind_index = divmod(index, len(TERRAIN_PHRASES))
    kind = list(TERRAIN_PHRASES)[kind_index] + "-subject" * ((cycle + kind_index) % 2)
    # An even seed gives ascending terrain, so successive cycles go up, down, down and up.
    return _make_terrain_case(f"{kind}:{2 * index + (cycle + cycle // 2) % 2}", f"terrain-{index:03}")


def _make_state_case(scene: str, case_id: str, program: str) -> Case:
    scene_info = describe(scene)
    phrases = OBJECT_PHRASES[str(scene_info.object)]
    occlusion_text = (
        "A screen passes in front of it." if scene_info.hidden_steps else "The camera turns away, waits and turns back."
    )
    return Case(
        id=case_id,
        scene=scene,
        program=Program.parse(program),
        task="state",
        prompt=f"On a table, {phrases.scene}. {occlusion_text}",
        checklist=make_state_checklist(phrases),
    )


def _make_terrain_case(scene: str, case_id: str) -> Case:
    scene_info = describe(scene)
    terrain = _make_terrain(scene, scene_info)
    route = TERRAIN_PHRASES[terrain.kind].route.format(direction=terrain.direction)
    return Case(
        id=case_id,
        scene=scene,
        program=Program.parse(f"W:{scene_info.walk_steps}"),
        task="terrain",
        prompt=f"The {scene_info.subject or 'viewer'} walks straight ahead, {route}.",
        subject=_make_subject(scene_info),
        terrain=terrain,
        checklist=make_terrain_checklist(terrain, scene_info.subject),
    )


def _make_subject(scene_info: Facts) -> Subject | None:
    if scene_info.subject_box is None:
        return None
    left, top, right, bottom = (round(BENCHMARK_INTRINSICS.fx * edge, 4) for edge in scene_info.subject_box)
    return Subject(box=(left, top, right, bottom))


def _make_terrain(scene: str, scene_info: Facts) -> Terrain:
    fields: dict[str, Any] = {"kind": scene_info.terrain}
    if scene_info.height and (walk := get_scene_config(scene).walk):
        fields["height"] = round(abs(scene_info.height) / float(walk.first_camera_pose[2, 3]), 3)
        if scene_info.terrain in ("slope", "stairs"):
            fields["direction"] = "up" if scene_info.height > 0 else "down"
    return msgspec.convert(fields, Terrain)
