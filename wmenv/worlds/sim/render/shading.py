"""Deferred shading: each pixel is its mipmapped texture times its lightmap sample, blended with distance fog.

A batch of pixels passes through several short loops, because LLVM vectorizes each of them except the texel loads.
For the same reason, arithmetic is 32-bit and indices are unsigned.
"""

import numpy as np
from numpy import float32, int32, uint32, uint64

from wmenv.worlds.sim.assets.textures import MIP_LEVEL_COUNT, TEXTURE_SIZE
from wmenv.worlds.sim.render.kernels import (
    Vector,
    clamp,
    get_channel,
    jit_inline,
    lerp_colors,
    load_texel_pair,
    prefetch_texel,
)
from wmenv.worlds.sim.render.rasterizer import ANISOTROPY, FACE_MASK, approximate_log2
from wmenv.worlds.sim.scene import ATLAS_WIDTH, SKY_DEPTH, SKY_HEIGHT

_HALF_FOG_DISTANCE = 220.0
_HALF_FOG_SKY_DISTANCE = 7 * SKY_HEIGHT
_BATCH_SIZE = 208
_SIMD_LANES = 8

FRAGMENT_BATCH_DTYPE = np.dtype(
    [(name, "f4", _BATCH_SIZE + _SIMD_LANES) for name in ("inverse_depth", "u", "v", "chart_x", "chart_y", "mip_level")]
    + [(name, "i4", _BATCH_SIZE + _SIMD_LANES) for name in ("texture", "span_starts")],
    align=True,
)
"""Scratch space for the interpolated attributes of one batch of pixels."""
SAMPLE_BATCH_DTYPE = np.dtype(
    [(name, "u8", _BATCH_SIZE) for name in ("upper", "lower")]
    + [(name, "u4", _BATCH_SIZE) for name in ("upper_left", "upper_right", "lower_left", "lower_right")]
    + [(name, "u4", _BATCH_SIZE) for name in ("index", "weight_x", "weight_y", "color")],
    align=True,
)
"""Scratch space for one bilinear sample per pixel of a batch."""


@jit_inline
def shade_pixels(
    z_buffer: np.ndarray,
    screen_faces: np.ndarray,
    texture_atlas: np.ndarray,
    lightmap: np.ndarray,
    fog_color: Vector,
    intrinsics: tuple[float, float, float, float],
    fragment_buffer: np.ndarray,
    sample_buffers: np.ndarray,
    color_buffer: np.ndarray,
) -> None:
    """Write packed colors to `color_buffer` (height, width) from `z_buffer` and the flat texture atlas and lightmap.

    `fragment_buffer` (1,) of FRAGMENT_BATCH_DTYPE and `sample_buffers` (2,) of SAMPLE_BATCH_DTYPE are scratch space.
    """
    height, width = z_buffer.shape
    fx, fy, cx, cy = intrinsics
    batch, texture_samples, light_samples = fragment_buffer[0], sample_buffers[0], sample_buffers[1]
    for y in range(height):
        for left in range(0, width, _BATCH_SIZE):
            count = min(_BATCH_SIZE, width - left)
            _interpolate_attributes(z_buffer, screen_faces, left, y, count, batch)
            _compute_sample_addresses(batch, count, (len(lightmap) - 1) // ATLAS_WIDTH, texture_samples, light_samples)
            # The texture atlas is rarely cached but the lightmap is, so prefetch the former while sampling the latter.
            for i in range(count):
                prefetch_texel(texture_atlas, uint64(texture_samples["index"][i]))
                prefetch_texel(texture_atlas, uint64(texture_samples["index"][i]) + uint64(ATLAS_WIDTH))
                _load_texels(lightmap, light_samples, i)
            _filter_bilinear(light_samples, count)
            for i in range(count):
                _load_texels(texture_atlas, texture_samples, i)
            _filter_bilinear(texture_samples, count)
            ray = (left + 0.5 - cx) / fx, (y + 0.5 - cy) / fy, 1 / fx
            _apply_lighting_and_fog(batch, count, texture_samples, light_samples, fog_color, ray, color_buffer[y], left)


@jit_inline
def _interpolate_attributes(
    z_buffer: np.ndarray, screen_faces: np.ndarray, left: int, y: int, count: int, batch: np.void
) -> None:
    """Evaluate each face's attribute planes over its span of the batch."""
    for span in range(_find_spans(z_buffer[y], left, count, batch["span_starts"])):
        start, stop = batch["span_starts"][span], batch["span_starts"][uint64(span + 1)]
        face = screen_faces[z_buffer[y, uint64(left + start)] & FACE_MASK]
        planes, mip_level, texture, row = face["planes"], face["mip_level"], face["texture"], float32(y)
        inverse_depth = _restrict_to_row(planes[0], row)
        u = _restrict_to_row(planes[1], row)
        v = _restrict_to_row(planes[2], row)
        chart_x, chart_y = _restrict_to_row(planes[3], row), _restrict_to_row(planes[4], row)
        # Round up to full SIMD vectors, which is faster. The next span overwrites the excess.
        for offset in range((stop - start + _SIMD_LANES - 1) & -_SIMD_LANES):
            i, x = uint64(start + offset), float32(int32(left + start + offset))
            batch["inverse_depth"][i] = inverse_depth[0] * x + inverse_depth[1]
            batch["u"][i] = u[0] * x + u[1]
            batch["v"][i] = v[0] * x + v[1]
            batch["chart_x"][i] = chart_x[0] * x + chart_x[1]
            batch["chart_y"][i] = chart_y[0] * x + chart_y[1]
            batch["mip_level"][i] = mip_level
            batch["texture"][i] = texture


@jit_inline
def _find_spans(keys: np.ndarray, left: int, count: int, span_starts: np.ndarray) -> int:
    """Write the start of each single-face span, then `count`, to `span_starts`. Return the number of spans."""
    span_count, previous_index = 0, -1
    for i in range(count):
        face_index = keys[uint64(left + i)] & FACE_MASK
        span_starts[uint64(span_count)] = i
        span_count += face_index != previous_index
        previous_index = face_index
    span_starts[span_count] = count
    return span_count


@jit_inline
def _restrict_to_row(plane: np.ndarray, y: float32) -> tuple[float32, float32]:
    """Return the slope and offset of `plane` along row `y`."""
    return plane[0], plane[1] * y + plane[2]


@jit_inline
def _compute_sample_addresses(
    batch: np.void, count: int, lightmap_rows: int, texture_samples: np.void, light_samples: np.void
) -> None:
    """Compute the texture and lightmap addresses. The batch's "mip_level" becomes its fractional part."""
    last_row = float32(lightmap_rows - 1)
    for i in range(count):
        depth = float32(1) / max(batch["inverse_depth"][i], float32(1e-9))
        level = (
            batch["mip_level"][i]
            + float32(MIP_LEVEL_COUNT - 1)
            + float32(1.5 + ANISOTROPY / 2) * approximate_log2(depth)
        )
        level = clamp(level, float32(0), float32(MIP_LEVEL_COUNT - 1))
        batch["mip_level"][i] = level - np.floor(level)
        _set_mip_address(
            texture_samples, i, batch["texture"][i], int32(level), batch["u"][i] * depth, batch["v"][i] * depth
        )
        x = clamp(batch["chart_x"][i] * depth, float32(0), float32(ATLAS_WIDTH - 2))
        _set_sample_address(light_samples, i, int32(0), x, clamp(batch["chart_y"][i] * depth, float32(0), last_row))


@jit_inline
def _set_mip_address(samples: np.void, i: int, texture: int32, level: int32, u: float32, v: float32) -> None:
    """Set the address of (u, v) in mip `level`. See `get_texture_atlas` for the layout."""
    size = _compute_power_of_two(MIP_LEVEL_COUNT - 1 - level)
    half_texel = _compute_power_of_two(level - MIP_LEVEL_COUNT)
    origin = int32(texture * (TEXTURE_SIZE + 1) * ATLAS_WIDTH + 2 * (TEXTURE_SIZE - int32(size)) + level)
    _set_sample_address(
        samples, i, origin, _get_fractional_part(u - half_texel) * size, _get_fractional_part(v - half_texel) * size
    )


@jit_inline
def _compute_power_of_two(exponent: int32) -> float32:
    return int32((exponent + 127) << 23).view(float32)


@jit_inline
def _get_fractional_part(value: float32) -> float32:
    return min(value - np.floor(value), float32(0.999999))


@jit_inline
def _set_sample_address(samples: np.void, i: int, origin: int32, x: float32, y: float32) -> None:
    fixed_x, fixed_y = int32(x * float32(256)), int32(y * float32(256))
    samples["index"][i] = origin + (fixed_y >> 8) * ATLAS_WIDTH + (fixed_x >> 8)
    samples["weight_x"][i] = fixed_x & 255
    samples["weight_y"][i] = fixed_y & 255


@jit_inline
def _load_texels(atlas: np.ndarray, samples: np.void, i: int) -> None:
    index = uint64(samples["index"][i])
    samples["upper"][i] = load_texel_pair(atlas, index)
    samples["lower"][i] = load_texel_pair(atlas, index + uint64(ATLAS_WIDTH))


@jit_inline
def _filter_bilinear(samples: np.void, count: int) -> None:
    # Splitting the 64-bit pairs in a separate loop doubles the SIMD width of the interpolation loop.
    for i in range(count):
        upper, lower = samples["upper"][i], samples["lower"][i]
        samples["upper_left"][i], samples["upper_right"][i] = uint32(upper), uint32(upper >> uint64(32))
        samples["lower_left"][i], samples["lower_right"][i] = uint32(lower), uint32(lower >> uint64(32))
    for i in range(count):
        weight_y = samples["weight_y"][i]
        left = lerp_colors(samples["upper_left"][i], samples["lower_left"][i], weight_y)
        right = lerp_colors(samples["upper_right"][i], samples["lower_right"][i], weight_y)
        samples["color"][i] = lerp_colors(left, right, samples["weight_x"][i])


@jit_inline
def _apply_lighting_and_fog(
    batch: np.void,
    count: int,
    texture_samples: np.void,
    light_samples: np.void,
    fog_color: Vector,
    ray: Vector,
    row: np.ndarray,
    left: int,
) -> None:
    """Write the final colors to `row`. `ray` is the first pixel's x and y at depth 1, and the x increment.

    Fog depends on Euclidean distance, not z-depth, so it is invariant to camera rotation.
    """
    first_x, yz_squared, step = float32(ray[0]), float32(1 + ray[1] * ray[1]), float32(ray[2])
    fog = float32(255 * fog_color[0]), float32(255 * fog_color[1]), float32(255 * fog_color[2])
    for i in range(count):
        x, inverse_depth = first_x + step * float32(int32(i)), max(batch["inverse_depth"][i], float32(0))
        is_sky = inverse_depth < float32(1 / SKY_DEPTH)
        scaled_inverse_depth = inverse_depth * (
            float32(_HALF_FOG_SKY_DISTANCE) if is_sky else float32(_HALF_FOG_DISTANCE)
        )
        transmittance = scaled_inverse_depth / (scaled_inverse_depth + np.sqrt(x * x + yz_squared))
        texel, light, color = texture_samples["color"][i], light_samples["color"][i], int32(0)
        mip_correction = (float32(get_channel(texel, 3)) - float32(128)) * batch["mip_level"][i]
        for index in range(3):
            lit = (float32(get_channel(texel, index)) + mip_correction) * float32(get_channel(light, index))
            lit = clamp(lit * float32(1 / 128), float32(0), float32(255))
            color = int32(color | int32(fog[index] + (lit - fog[index]) * transmittance) << 8 * index)
        row[uint64(left + i)] = color
