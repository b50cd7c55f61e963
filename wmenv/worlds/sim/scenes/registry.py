"""Scene lookup by name: `get_scene` builds a scene, and `describe` returns its metadata without building it."""

from dataclasses import dataclass, replace
from functools import lru_cache
from weakref import WeakValueDictionary

from wmenv.actions import TRANSLATION_PER_STEP
from wmenv.worlds.sim.assets import dynamic_objects
from wmenv.worlds.sim.assets.dynamic_objects import DYNAMIC_OBJECTS, LIFETIME_STEPS
from wmenv.worlds.sim.mesh_builder import MeshBuilder
from wmenv.worlds.sim.scene import SimScene, build_camera_pose
from wmenv.worlds.sim.scene_builder import build_scene
from wmenv.worlds.sim.scenes import hills, open_ground, room, street
from wmenv.worlds.sim.scenes.config import WalkConfig, get_scene_config
from wmenv.worlds.sim.scenes.terrain import FLAT_TERRAIN

_LAYOUT_BUILDERS = {"room": room.build_layout, "street": street.build_layout, "hills": hills.build_layout}
# Every scene that an episode or a snapshot still uses, so that a vector env shares more scenes than the cache holds.
_live_scenes: WeakValueDictionary[str | None, SimScene] = WeakValueDictionary()


@lru_cache(maxsize=8)
def get_scene(name: str | None) -> SimScene:
    """Return the static scene for a `name` such as "room:3". The result is cached: copy it before modifying it."""
    _live_scenes[name] = scene = _live_scenes.get(name) or _build_scene(name)
    return scene


def _build_scene(name: str | None) -> SimScene:
    config = get_scene_config(name)
    builder = MeshBuilder(config.create_rng())
    if walk := config.walk:
        return replace(
            build_scene(builder, open_ground.build_layout(builder, walk.terrain, walk.biome_index)),
            start_pose=walk.first_camera_pose,
        )
    if config.dynamic_object:
        environment = room.build_layout(builder)
        dynamic_objects.add_table(builder.create_child(0, 0, yaw=environment.heading))
        return replace(
            build_scene(builder, environment),
            start_pose=build_camera_pose((0, 0, dynamic_objects.SEATED_EYE_HEIGHT), environment.heading),
        )
    return build_scene(builder, _LAYOUT_BUILDERS[config.kind](builder))


@dataclass(frozen=True, slots=True, kw_only=True)
class Facts:
    """Scene metadata. Fields that do not apply are None. Step indices are frame indices, starting at 0."""

    subject: str | None = None
    """A noun, such as "robot"."""
    subject_box: tuple[float, float, float, float] | None = None
    """(left, top, right, bottom) in the first frame, as x / z and y / z. Pixel x is cx + fx * x / z."""
    terrain: str | None = None
    height: float | None = None
    """In meters, positive up: the net change, or the extremum of a ditch or mound; 0 for a bridge or wall."""
    walk_steps: int | None = None
    """The number of W steps that cross the feature, including flat ground before and after it."""
    feature_steps: tuple[int, int] | None = None
    """The first and last step on the feature, or in contact with the wall."""
    object: str | None = None
    """A noun, such as "candle"."""
    change: str | None = None
    """A verb phrase for the object's state change, such as "burns down"."""
    change_steps: int | None = None
    """The number of steps until the state change is complete."""
    hidden_steps: tuple[int, int] | None = None
    """The inclusive range of steps in which the screen fully occludes the object."""


def describe(scene: str) -> Facts:
    """Return the metadata of a `scene` such as "stairs-subject:3"."""
    config = get_scene_config(scene)
    if config.dynamic_object:
        dynamic_object = DYNAMIC_OBJECTS[config.dynamic_object.kind]
        occluded_steps = config.dynamic_object.occluded_steps
        return Facts(
            object=dynamic_object.noun,
            change=dynamic_object.change,
            change_steps=LIFETIME_STEPS,
            hidden_steps=occluded_steps,
        )
    return _describe_walk(config.walk) if config.walk else Facts()


def _describe_walk(walk: WalkConfig) -> Facts:
    terrain = walk.terrain
    noun, box = (walk.character.noun, walk.project_bounding_box(walk.character)) if walk.character else (None, None)
    if terrain is FLAT_TERRAIN:
        return Facts(subject=noun, subject_box=box)
    feature_steps = round(terrain.start / TRANSLATION_PER_STEP), round(terrain.end / TRANSLATION_PER_STEP)
    wall_contact_steps = round((terrain.start - walk.radius) / TRANSLATION_PER_STEP), terrain.steps
    return Facts(
        subject=noun,
        subject_box=box,
        terrain=terrain.kind,
        height=terrain.height,
        walk_steps=terrain.steps,
        feature_steps=wall_contact_steps if terrain.kind == "wall" else feature_steps,
    )
