"""Correspondence between the poses of a trajectory and the frames of a video."""

# Frames per latent frame in causal video autoencoders, which encode the first frame alone.
LATENT_STRIDES = (2, 4, 6, 8)


def is_frame_aligned(pose_count: int, frame_count: int) -> bool:
    """Return whether there is exactly one pose per frame, or one per latent frame."""
    return any((pose_count - 1) * stride == frame_count - 1 for stride in (1, *LATENT_STRIDES))
