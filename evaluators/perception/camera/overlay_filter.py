"""Remove feature tracks on screen-fixed overlays, such as a HUD."""

import cv2
import numpy as np

from wmenv.evaluators.perception.camera.tracks import FeatureTracks, TrackingResult

STATIC_TOLERANCE = 1.0  # pixels; apparent drift of an overlay point while the scene moves behind it
SWAY_FRACTION = 0.08  # fraction of the scene flow; a first-person hand or weapon moves slightly
OSCILLATION_FRACTION = 0.75  # fraction of the accumulated scene flow
MIN_SCENE_FLOW = 6.0  # pixels
MIN_MOVING_FRACTION = 0.5  # with a fixed camera most points are static, even if objects move
OVERLAY_RADIUS = 8  # pixels; points this close to an overlay point belong to the same overlay


def remove_overlay_tracks(tracking: TrackingResult) -> FeatureTracks:
    """Remove tracks that are static while the scene moves, and any static tracks at the same image positions.

    The position test still excludes an overlay when its appearance changes, or when only textureless sky is behind it.
    """
    tracks = tracking.tracks
    if not len(tracks.anchor_views):
        return tracks
    anchor_points = tracks.points[tracks.anchor_indices]
    max_displacement = np.maximum.reduceat(
        np.linalg.norm(tracks.points - anchor_points[tracks.track_indices], axis=1), tracks.anchor_indices
    )
    flow_magnitudes = np.linalg.norm(np.diff(tracks.points, axis=0, prepend=0), axis=1)
    flow_magnitudes[tracks.anchor_indices] = np.nan
    # Accumulated flow of the faster-moving points, up to each view.
    cumulative_flow = np.cumsum(
        tracks.compute_view_quantiles(flow_magnitudes, 1 - MIN_MOVING_FRACTION, len(tracking.linked), default=0.0)
    )
    scene_flow = cumulative_flow[tracks.end_views - 1] - cumulative_flow[tracks.anchor_views]
    is_static = max_displacement < STATIC_TOLERANCE + SWAY_FRACTION * scene_flow
    # If most points move without net displacement, the scene is oscillating and they are not an overlay.
    is_oscillating = (
        (max_displacement >= STATIC_TOLERANCE)
        & is_static
        & (np.add.reduceat(np.nan_to_num(flow_magnitudes), tracks.anchor_indices) > OSCILLATION_FRACTION * scene_flow)
    )
    view_oscillates = tracks.compute_view_quantiles(
        is_oscillating[tracks.track_indices].astype(float), MIN_MOVING_FRACTION, len(cumulative_flow), default=0.0
    )
    is_static &= ~(is_oscillating & (view_oscillates[tracks.anchor_views + tracks.lengths // 2] > 0))
    is_overlay = is_static & (scene_flow > MIN_SCENE_FLOW)

    columns, rows = (
        (anchor_points + np.array([tracking.width, tracking.height]) / 2)
        .astype(int)
        .clip(0, [tracking.width - 1, tracking.height - 1])
        .T
    )
    overlay = np.zeros((tracking.height, tracking.width), np.uint8)
    overlay[rows[is_overlay], columns[is_overlay]] = 1
    near_overlay = cv2.dilate(overlay, np.ones((2 * OVERLAY_RADIUS + 1,) * 2, np.uint8))[rows, columns] > 0
    return tracks.select_tracks(~(is_static & near_overlay))
