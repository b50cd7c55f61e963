"""An intersection of two streets in an old town, each closed at both ends by houses."""

import math

from wmenv.worlds.sim.assets import plants
from wmenv.worlds.sim.assets.meshes import BOX, PANEL, POST, make_frustum, make_lathe, make_plane
from wmenv.worlds.sim.assets.textures import Texture
from wmenv.worlds.sim.mesh_builder import Material, MeshBuilder
from wmenv.worlds.sim.render.kernels import Vector
from wmenv.worlds.sim.scene_builder import SceneEnvironment, sample_outdoor_lighting

_WALL_MATERIALS = (
    Material((0.84, 0.48, 0.37), Texture.BRICKS, 3.6),
    Material((0.7, 0.44, 0.38), Texture.BRICKS, 3.6),
    Material((0.98, 0.84, 0.62), Texture.BRICKS, 4.0),
    Material((0.96, 0.9, 0.8), Texture.PAVING, 6.0),
    Material((1.0, 0.8, 0.48), Texture.BRICKS, 5.0),
    Material((0.62, 0.76, 0.82), Texture.BRICKS, 4.0),
    Material((0.7, 0.8, 0.66), Texture.PLANKS, 4.0),
    Material((0.98, 0.7, 0.6), Texture.PAVING, 6.0),
)
_ACCENT_COLORS = ((0.8, 0.2, 0.18), (0.2, 0.42, 0.7), (0.95, 0.75, 0.25), (0.22, 0.55, 0.5), (0.95, 0.95, 0.92))
_ROOF_COLORS = ((0.7, 0.38, 0.3), (0.4, 0.43, 0.5))
_TRIM = Material((1.0, 0.97, 0.9))
_IRON = Material((0.2, 0.23, 0.25))
_WHEEL = make_lathe(((0, 0), (1, 0), (1, 1), (0, 1)), 8)

_ROAD_HALF_WIDTH = 4.2
_STREET_HALF_WIDTH = 7.0
_STREET_END = 29.0
_HOUSE_DEPTH = 7.0
_CURB_HEIGHT = 0.12
_STORY_HEIGHT = 2.9


def build_layout(builder: MeshBuilder) -> SceneEnvironment:
    intersection = builder.create_child(builder.sample_uniform(-1, 1), builder.sample_uniform(7, 11))
    brightness = builder.sample_uniform(0.56, 0.68)
    cobbles = Material(
        (brightness, brightness * 0.98, brightness * builder.sample_uniform(0.93, 1.05)),
        Texture.PAVING,
        3.4,
        color_variation=0.06,
    )
    intersection.add_mesh(
        make_plane(12, 12), cobbles, (2 * _STREET_END + 2, 2 * _STREET_END + 2, 1), (0, 0, -1), collidable=False
    )
    sidewalk = Material((0.86, builder.sample_uniform(0.76, 0.83), 0.72), Texture.PAVING, 6.5)
    foliage_colors = builder.sample_choice(plants.SEASONS)
    for quarter in range(4):
        _add_street_arm(intersection.create_child(0, 0, yaw=quarter * math.pi / 2), sidewalk, foliage_colors)
    return SceneEnvironment(
        sample_outdoor_lighting(builder), bounds=(45.0, 45.0, 6.0), heading=builder.sample_uniform(-0.35, 0.35)
    )


def _add_street_arm(builder: MeshBuilder, sidewalk: Material, foliage_colors: tuple[Vector, ...]) -> None:
    """Add the street that runs from the intersection along +y."""
    for side in (-1, 1):
        # The corner house and sidewalk on the right belong to this arm, and those on the left to the next.
        first = _STREET_HALF_WIDTH + (0 if side == 1 else _HOUSE_DEPTH)
        frontage = builder.create_child(side * _STREET_HALF_WIDTH, (first + _STREET_END) / 2, yaw=-side * math.pi / 2)
        _add_house_row(frontage, _STREET_END - first, has_corner=side == 1)
        first, width = _ROAD_HALF_WIDTH if side == 1 else _STREET_HALF_WIDTH, _STREET_HALF_WIDTH - _ROAD_HALF_WIDTH
        slab = (_STREET_END - first) / 3
        for index in range(3):
            builder.add_box(
                sidewalk,
                (width, slab, _CURB_HEIGHT),
                (side * (_ROAD_HALF_WIDTH + width / 2), first + (index + 0.5) * slab, 0),
            )
        _add_curbside_objects(builder, side, foliage_colors)
    _add_house_row(builder.create_child(0, _STREET_END), 2 * _STREET_HALF_WIDTH, has_corner=False)
    stripe = Material((0.98, 0.97, 0.92), Texture.PAVING, 3.4)
    for index in range(-3, 4):
        builder.add_mesh(
            make_plane(1, 1), stripe, (0.55, 2.2, 0.005), (1.1 * index, _ROAD_HALF_WIDTH + 1.6, 0), collidable=False
        )


def _add_curbside_objects(builder: MeshBuilder, side: int, foliage_colors: tuple[Vector, ...]) -> None:
    for index, y in enumerate((7.5, 12, 17, 23)):
        anchor = builder.create_child(side * (_ROAD_HALF_WIDTH + 0.6), y + builder.sample_uniform(-1, 1), _CURB_HEIGHT)
        if (index + (side == 1)) % 2:
            plants.add_tree(anchor, builder.sample_choice(foliage_colors), builder.sample_uniform(4.4, 5.6))
        else:
            add_lamp_post(anchor)
        bay = builder.create_child(side * (_ROAD_HALF_WIDTH - 1), y + 2.5, yaw=(side + 1) * math.pi / 2)
        if builder.sample_uniform(0, 1) < (0.8 if bay.distance_from_start < 15 else 0.3) and bay.try_reserve(2.15):
            _add_car(bay)
        doorstep = builder.create_child(
            side * (_STREET_HALF_WIDTH - 0.5), y + builder.sample_uniform(1, 3), _CURB_HEIGHT
        )
        if doorstep.distance_from_start < 14:
            doorstep.add_box(Material((0.72, 0.45, 0.32), Texture.PLANKS), (0.6, 0.9, 0.45))
            plants.add_bush(doorstep.create_child(0, 0, 0.45), builder.sample_choice(foliage_colors), 0.95)


def _add_house_row(builder: MeshBuilder, length: float, has_corner: bool) -> None:
    """Add houses along x with their fronts at y = 0. If `has_corner`, the last also has a side facade."""
    count = round(length / 7)
    for index in range(count):
        width = length / count
        add_house(builder.create_child((index + 0.5) * width - length / 2, 0), width, has_corner and index == count - 1)


def add_house(builder: MeshBuilder, width: float, is_corner: bool = False) -> None:
    """Add a house with its front at y = 0."""
    story_count, wall = builder.sample_choice((2, 2, 3, 3, 4)), builder.sample_choice(_WALL_MATERIALS)
    height, center = 1.0 + story_count * _STORY_HEIGHT, builder.create_child(0, _HOUSE_DEPTH / 2)
    center.add_box(wall, (width, _HOUSE_DEPTH, height))
    center.add_box(_TRIM, (width + 0.5, _HOUSE_DEPTH + 0.5, 0.3), (0, 0, height + builder.sample_uniform(-0.1, 0)))
    tiles = Material(builder.sample_choice(_ROOF_COLORS), Texture.PAVING, 4.0)
    center.add_mesh(make_frustum(0.7, 0.4), tiles, (width + 0.2, _HOUSE_DEPTH + 0.2, 2.4), (0, 0, height + 0.2))
    _add_facade(builder, width, story_count)
    if is_corner:
        _add_facade(center.create_child(width / 2, 0, yaw=math.pi / 2), _HOUSE_DEPTH, story_count)


def _add_facade(builder: MeshBuilder, width: float, story_count: int) -> None:
    is_near, bay_count = builder.distance_from_start < 17, builder.sample_choice((3, 3, 4))
    for x in (-width / 4, width / 4):
        builder.add_mesh(
            PANEL,
            builder.sample_decal(Texture.SHOPS, 2, 2, emission=0.3),
            (width * 0.41, 0.06, 2.8),
            (x, 0, _CURB_HEIGHT),
            collidable=False,
        )
        if builder.sample_uniform(0, 1) < 0.4:
            awning = Material(builder.sample_choice(_ACCENT_COLORS), Texture.PLANKS, 4.0)
            builder.add_mesh(BOX, awning, (width * 0.43, 0.05, 1.2), (x, 0, 3.45), tilt=2.0)
    builder.add_box(_TRIM, (width, 0.24, 0.16), (0, 0, 3.5))
    for story in range(1, story_count):
        for bay in range(bay_count):
            x, z = ((bay + 0.5) / bay_count - 0.5) * width * 0.92, 1.45 + story * _STORY_HEIGHT
            builder.add_mesh(
                PANEL,
                builder.sample_decal(Texture.WINDOWS, 4, 4, emission=0.2),
                (1.1, 0.06, 1.65),
                (x, 0, z),
                collidable=False,
            )
            if is_near and story == 1:
                flowers = plants.create_leaf_material(builder.sample_choice(plants.SPRING), 1.2)
                builder.add_box(builder.sample_choice((_TRIM, flowers)), (1.25, 0.44, 0.2), (x, 0, z - 0.2))


def add_lamp_post(builder: MeshBuilder) -> None:
    builder.add_mesh(POST, _IRON, (0.16, 0.16, 3.3))
    builder.add_mesh(
        make_lathe(((0.55, 0), (1, 1)), 4), Material((1.15, 1.08, 0.85), emission=0.9), (0.5, 0.5, 0.45), (0, 0, 3.3)
    )
    builder.add_mesh(make_lathe(((0, 0), (1, 0), (0, 1)), 4), _IRON, (0.66, 0.66, 0.26), (0, 0, 3.75))


def _add_car(builder: MeshBuilder) -> None:
    body = Material(builder.sample_choice(_ACCENT_COLORS), tile_size=6.0)
    glass = Material((0.22, 0.31, 0.4), Texture.CLOUDS, 9.0)
    builder.add_box(body, (1.66, 3.9, 0.38), (0, 0, 0.24))
    builder.add_mesh(make_frustum(0.94, 0.93), body, (1.66, 3.9, 0.24), (0, 0, 0.62))
    builder.add_mesh(make_frustum(0.82, 0.6), glass, (1.52, 2.4, 0.5), (0, 0.25, 0.86))
    builder.add_box(body, (1.28, 1.48, 0.05), (0, 0.25, 1.36))
    builder.add_mesh(make_frustum(0.82, 1.0), body, (1.55, 0.12, 0.5), (0, 0.25, 0.86))
    for yaw, lights in ((0, (1.15, 1.1, 0.9)), (math.pi, (0.9, 0.15, 0.12))):
        end = builder.create_child(0, 0, yaw=yaw)
        end.add_box(_IRON, (1.7, 0.14, 0.14), (0, -1.95, 0.24))
        for side in (-1, 1):
            end.add_mesh(
                PANEL, Material(lights, emission=0.7), (0.32, 0.02, 0.14), (side * 0.58, -1.95, 0.46), collidable=False
            )
            hub = end.create_child(side * 0.66, -1.2, 0.32, yaw=side * math.pi / 2)
            hub.add_mesh(_WHEEL, Material((0.16, 0.16, 0.17)), (0.68, 0.68, 0.2), tilt=math.pi / 2)
            if builder.distance_from_start < 13:
                hub.add_mesh(make_lathe(((1, 0), (0, 1)), 6), _TRIM, (0.36, 0.36, 0.03), (0, -0.2, 0), tilt=math.pi / 2)
