"""Dynamic objects, each built on a tray for a state in [0, 1]; their table; and the screen that occludes them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from wmenv.worlds.sim.assets.meshes import (
    CAPSULE,
    PANEL,
    flip_faces,
    make_beveled_cube,
    make_lathe,
    make_lathe_uncached,
)
from wmenv.worlds.sim.assets.textures import Texture
from wmenv.worlds.sim.mesh_builder import Material, MeshBuilder
from wmenv.worlds.sim.render.kernels import add_scaled

LIFETIME_STEPS = 480
"""The number of steps from state 0 to state 1."""
SEATED_EYE_HEIGHT = 1.08
OBJECT_POSITION = (0.0, 0.95, 0.78)
"""In meters, with the first camera above the origin and facing +y."""
OBJECT_WIDTH, OBJECT_HEIGHT = 0.36, 0.53
"""The bounds of every object in every state, in meters."""
OCCLUDER_DISTANCE = 0.55
OCCLUDER_WIDTH = 0.33

_TRAY = make_lathe(((0.85, 0), (1, 1), (0.9, 1), (0.84, 0.4), (0, 0.4)), 16)
_COLUMN = make_lathe(((1, 0), (1, 1), (0, 1)), 16)
_POOL = make_lathe(((1, 0), (0.92, 1), (0, 1)), 14)
_FLAME = make_lathe(((0, 0), (0.8, 0.12), (1, 0.3), (0.6, 0.65), (0, 1)), 8)
_TUMBLER = make_lathe(((0.8, 0), (1, 1)), 16)
_RIM = make_lathe(((1, 0), (1, 1), (0.94, 1), (0.94, 0)), 16)
_PIPE = make_lathe(((1, 0), (1, 1)), 6)
_BRASS = Material((0.95, 0.7, 0.28), Texture.PLASTER, 0.4)
_SLATE = Material((0.24, 0.25, 0.3), Texture.ROCK, 0.6)
_TRAY_TOP = 0.01


class DynamicObject(NamedTuple):
    noun: str
    change: str
    build: Callable[[MeshBuilder, float], None]


def add_table(builder: MeshBuilder) -> None:
    """Add the table. The origin of `builder` must be below the first camera."""
    anchor, wood = builder.create_child(*OBJECT_POSITION[:2]), Material((0.62, 0.42, 0.28), Texture.WOOD, 0.8)
    anchor.add_mesh(
        make_lathe(((1, 0), (0.3, 0.08), (0.2, 0.5), (0.35, 1)), 8), wood, (0.42, 0.42, OBJECT_POSITION[2] - 0.04)
    )
    top = make_lathe(((0, 0), (1, 0), (1, 1), (0, 1)), 20)
    anchor.add_mesh(
        top, Material((0.85, 0.64, 0.44), Texture.PLANKS, 1.3), (0.68, 0.68, 0.04), (0, 0, OBJECT_POSITION[2] - 0.04)
    )


def add_occluder(builder: MeshBuilder) -> None:
    """Add a narrow screen that stands on the floor."""
    wood, height = Material((0.5, 0.34, 0.24), Texture.WOOD, 0.5), SEATED_EYE_HEIGHT + 0.2
    cloth = builder.sample_choice(((0.4, 0.68, 0.72), (0.5, 0.56, 0.86), (0.56, 0.72, 0.5)))
    builder.add_box(
        Material(cloth, Texture.WALLPAPER, 0.7, emission=0.4), (OCCLUDER_WIDTH - 0.02, 0.01, height - 0.1), (0, 0, 0.09)
    )
    for z in (0.08, height - 0.02):
        builder.add_box(wood, (OCCLUDER_WIDTH, 0.018, 0.025), (0, 0, z))
    for x in (-OCCLUDER_WIDTH / 2, OCCLUDER_WIDTH / 2):
        builder.add_box(wood, (0.022, 0.022, height + 0.02), (x, 0, 0))
        builder.add_box(wood, (0.03, 0.16, 0.04), (x, 0, 0))


def _add_candle(builder: MeshBuilder, state: float) -> None:
    color = builder.sample_choice(((1.05, 0.2, 0.18), (1.25, 1.18, 1.0), (0.25, 0.45, 1.0), (0.7, 0.3, 0.85)))
    wax, diameter, top = Material(color, tile_size=0.5, emission=0.2), 0.125, 0.4 - 0.33 * state
    molten = wax._replace(color=add_scaled((0.35, 0.35, 0.35), color, 0.75), emission=0.5)
    builder.add_mesh(_TRAY, _BRASS, (OBJECT_WIDTH, OBJECT_WIDTH, 0.025))
    builder.add_mesh(_COLUMN, wax, (diameter, diameter, top - 0.012))
    builder.add_mesh(
        make_lathe(((1, 0), (0.94, 1), (0, 0.6)), 16), molten, (diameter, diameter, 0.012), (0, 0, top - 0.012)
    )
    puddle_diameter = diameter + 0.15 * math.sqrt(state)
    builder.add_mesh(_POOL, molten, (puddle_diameter, puddle_diameter, 0.006 + 0.012 * state), (0, 0, _TRAY_TOP))
    for index in range(6):
        length = min(builder.sample_uniform(0.03, 0.08) * (1 + state), top - _TRAY_TOP)
        drip = builder.create_child(0, 0, top - length, yaw=index + builder.sample_uniform(0, 0.6))
        drip.add_mesh(CAPSULE, molten, (0.018, 0.014, length), (0, diameter / 2, 0))
    builder.add_mesh(_PIPE, _SLATE, (0.007, 0.007, 0.025), (0, 0, top - 0.005))
    _add_flame(builder.create_child(0, 0, top + 0.012, yaw=math.pi / 2), time_step=state * LIFETIME_STEPS)


def _add_flame(builder: MeshBuilder, time_step: float) -> None:
    height, sway = 0.1 + 0.007 * math.sin(0.9 * time_step), 0.07 * math.sin(0.37 * time_step)
    builder.add_mesh(flip_faces(_FLAME), Material((1.5, 0.7, 0.12), emission=1.0), (0.052, 0.052, height), tilt=sway)
    builder.add_mesh(
        _FLAME, Material((1.6, 1.45, 0.7), emission=1.0), (0.03, 0.03, 0.68 * height), (0, 0, 0.004), tilt=sway
    )


def _add_glass(builder: MeshBuilder, state: float) -> None:
    """Add a glass. Only its back faces are rendered, plus highlights in front, so that the drink is visible."""
    drink = Material(
        builder.sample_choice(((1.25, 0.6, 0.1), (0.85, 0.12, 0.2), (0.45, 0.16, 0.55))), tile_size=0.5, emission=0.5
    )
    pane = Material((0.86, 1.0, 1.08), tile_size=3.0, emission=0.45)
    glint = Material((1.3, 1.35, 1.4), tile_size=3.0, emission=0.8)
    width, height, base, fraction = 0.21, 0.36, _TRAY_TOP + 0.025, 0.04 + 0.88 * state
    builder.add_mesh(_TRAY, _SLATE, (OBJECT_WIDTH, OBJECT_WIDTH, 0.025))
    builder.add_mesh(_COLUMN, pane, (0.8 * width, 0.8 * width, base))
    builder.add_mesh(flip_faces(_TUMBLER), pane, (width, width, height), (0, 0, base))
    builder.add_mesh(_RIM, glint, (width, width, 0.007), (0, 0, base + height))
    surface = 0.93 * width * (0.8 + 0.2 * fraction)
    filling = make_lathe_uncached(((0.8 / (0.8 + 0.2 * fraction), 0), (1, 1), (0, 1)), 16)
    builder.add_mesh(filling, drink, (surface, surface, fraction * height), (0, 0, base))
    for yaw, streak_width in ((-0.75, 0.012), (-0.52, 0.004), (0.9, 0.005)):
        streak = builder.create_child(0, 0, base + 0.02, yaw)
        streak.add_mesh(
            PANEL, glint, (streak_width, 0.001, height - 0.05), (0, -0.41 * width, 0), tilt=0.1 * width / height
        )
    _add_tap(builder.create_child(0, 0, yaw=builder.sample_choice((-1.2, 1.2))))
    if state < 1:
        builder.add_mesh(_PIPE, drink, (0.013, 0.013, OBJECT_HEIGHT - 0.07 - base), (0, 0, base))


def _add_tap(builder: MeshBuilder) -> None:
    spout_length, top = 0.14, OBJECT_HEIGHT - 0.02
    builder.add_mesh(_PIPE, _BRASS, (0.024, 0.024, top), (0, spout_length, 0))
    builder.add_mesh(
        CAPSULE, _BRASS, (0.028, 0.028, spout_length + 0.03), (0, spout_length + 0.015, top), tilt=math.pi / 2
    )
    builder.add_mesh(_PIPE, _BRASS, (0.03, 0.03, 0.05), (0, 0, top - 0.05))


def _add_ice(builder: MeshBuilder, state: float) -> None:
    """Add a stack of ice blocks whose edges round off as they shrink."""
    ice, size = Material((0.84, 1.06, 1.25), Texture.ROCK, 0.9, emission=0.25), 1 - 0.74 * state
    builder.add_mesh(_TRAY, _SLATE, (OBJECT_WIDTH, OBJECT_WIDTH, 0.025))
    puddle_diameter = 0.17 + 0.14 * math.sqrt(state)
    builder.add_mesh(
        _POOL,
        Material((0.4, 0.7, 1.0), Texture.PLASTER, 0.5, emission=0.6),
        (puddle_diameter, puddle_diameter, 0.002 + 0.01 * state),
        (0, 0, _TRAY_TOP),
    )
    base = _TRAY_TOP
    for edge_length in (0.21, 0.16):
        block = builder.create_child(builder.sample_uniform(-0.01, 0.01), 0, base, yaw=builder.sample_uniform(0.3, 1.2))
        block.add_mesh(
            make_beveled_cube(0.07 + 0.2 * state),
            ice,
            (edge_length * size**0.8, edge_length * size**0.8, edge_length * size),
        )
        base += edge_length * size


DYNAMIC_OBJECTS = {
    "candle": DynamicObject("candle", "burns down", _add_candle),
    "glass": DynamicObject("glass", "fills up with juice", _add_glass),
    "ice": DynamicObject("ice", "melts into a puddle", _add_ice),
}
OBJECT_KINDS = tuple(DYNAMIC_OBJECTS)
