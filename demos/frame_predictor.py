"""A small action-conditioned next-frame predictor, which demos/full_loop.py trains. With its weights:

wmenv play --model demos/frame_predictor.py:FramePredictor --set weights=runs/full-loop/weights.pt
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

WIDTH, HEIGHT = 96, 56
AXIS_COUNT = 3  # forward, right and yaw


class Network(nn.Module):
    """Maps a frame and an action to the next frame: a learned resampling of the frame, plus a learned residual."""

    def __init__(self):
        super().__init__()
        self.motion = nn.Sequential(
            nn.Conv2d(5, 24, 3, padding=1), nn.SiLU(),
            nn.Conv2d(24, 24, 3, padding=2, dilation=2), nn.SiLU(),
            nn.Conv2d(24, 24, 3, padding=1), nn.SiLU(),
            nn.Conv2d(24, 2 * AXIS_COUNT, 1),
        )  # fmt: skip
        self.residual = nn.Sequential(
            nn.PixelUnshuffle(2), nn.Conv2d(12, 16, 3, padding=1, padding_mode="replicate"), nn.SiLU(),
            nn.Conv2d(16, 12, 1), nn.PixelShuffle(2),
        )  # fmt: skip
        for weights in (*self.motion[-1].parameters(), *self.residual[-2].parameters()):  # start as the identity
            nn.init.zeros_(weights)
        grid = functional.affine_grid(torch.eye(2, 3)[None], [1, 1, HEIGHT, WIDTH], align_corners=False)
        self.register_buffer("coordinates", grid.movedim(-1, 1), persistent=False)

    def forward(self, frames, controls):
        """Return the next (B, 3, H, W) `frames`, in [0, 1]. `controls` is (B, 6): W, S, A, D, pitch and yaw."""
        w, s, a, d, _, yaw = controls.T
        velocities = torch.stack([w - s, d - a, yaw], 1)
        brightness = frames.detach().mean((1, 2, 3), keepdim=True) + 0.02
        inputs = torch.cat([frames.detach() / brightness - 1, self.coordinates.expand(len(frames), -1, -1, -1)], 1)
        unit_flows = self.motion(functional.avg_pool2d(inputs, 8)).unflatten(1, (AXIS_COUNT, 2))
        flow = 0.02 * torch.einsum("bacyx,ba->bcyx", unit_flows, velocities)
        grid = self.coordinates + functional.interpolate(flow, (HEIGHT, WIDTH), mode="bilinear")
        resampled = functional.grid_sample(frames, grid.movedim(1, -1), "bicubic", "border", align_corners=False)
        is_moving = velocities.any(1)[:, None, None, None]
        return (resampled + 0.1 * is_moving * brightness * self.residual(resampled / brightness - 1)).clamp(0, 1)


def to_tensor(frames):
    """Convert channels-last uint8 RGB to channels-first floats in [0, 1]."""
    return torch.as_tensor(frames).movedim(-1, -3) / 255


class FramePredictor:
    """The network as a batched model, whose state is the latest frame."""

    spec = {  # noqa: RUF012
        "control": "keys",
        "width": WIDTH,
        "height": HEIGHT,
        "value_range": (0, 1),
        "actions": ("none", "W", "S", "A", "D", "←", "→", "W+←", "W+→"),
    }

    def __init__(self, weights):
        self.network = Network()
        self.network.load_state_dict(torch.load(weights, "cpu", weights_only=True))

    def reset_batch(self, starts):
        return to_tensor(np.stack([start.image for start in starts]))

    @torch.no_grad()
    def generate_batch(self, state, control):
        frames = self.network(state, torch.as_tensor(np.concatenate([control.keys, control.mouse], -1)[:, 0]))
        return {"state": frames, "frames": frames[:, None]}
