"""Skeletal walk animation. Every joint rotates sinusoidally about x, once per gait cycle."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wmenv.worlds.plain_state import Immutable
from wmenv.worlds.sim.dynamics.props import Prop, build_prop, build_transform, transform_prop
from wmenv.worlds.sim.mesh_builder import MeshBuilder
from wmenv.worlds.sim.render.kernels import Vector


class Joint(NamedTuple):
    first_instance: int
    pivot: Vector
    amplitude: float
    """In radians. A positive angle moves a hanging limb backward."""
    phase: float
    """The phase lead in gait cycles."""
    mean_angle: float
    """The center of the oscillation, in radians."""
    parent: int


@dataclass(frozen=True, slots=True)
class Skeleton:
    """A character under construction at the origin. Each mesh added to `builder` attaches to the latest joint."""

    builder: MeshBuilder
    joints: list[Joint] = field(default_factory=lambda: [Joint(0, (0, 0, 0), 0, 0, 0, 0)])

    def add_limb(self, pivot: Vector, amplitude: float, phase: float) -> None:
        self.joints.append(Joint(len(self.builder.instances), pivot, amplitude, phase, 0.0, parent=0))

    def add_hinge(self, pivot: Vector, mean_angle: float) -> None:
        """Add a knee to the latest limb, or an elbow if `mean_angle` < 0. Flexion peaks in the forward swing."""
        phase = self.joints[-1].phase + 0.3
        self.joints.append(
            Joint(len(self.builder.instances), pivot, mean_angle, phase, mean_angle, parent=len(self.joints) - 1)
        )


class Rig(Immutable):
    def __init__(self, skeleton: Skeleton) -> None:
        self._joints = skeleton.joints
        self._rest_pose = build_prop(skeleton.builder.instances)
        first_instances = [joint.first_instance for joint in self._joints]
        self._face_joints = np.searchsorted(first_instances, self._rest_pose.faces["instance"], side="right") - 1

    def compute_pose(self, gait_cycles: float, gait_weight: float) -> Prop:
        """Return the mesh after `gait_cycles`, with its lowest vertex at z = 0. `gait_weight` 0 is the rest pose."""
        transforms = np.tile(np.eye(4), (len(self._joints), 1, 1))
        for index, joint in enumerate(self._joints):
            angle = gait_weight * (
                joint.mean_angle + joint.amplitude * math.sin(math.tau * (gait_cycles + joint.phase))
            )
            local_transform = build_transform(joint.pivot, tilt=angle)
            local_transform[:3, 3] -= local_transform[:3, :3] @ joint.pivot
            transforms[index] = transforms[joint.parent] @ local_transform
        prop = transform_prop(self._rest_pose, transforms[self._face_joints])
        min_z = prop.faces["corners"][..., 2].min()
        prop.faces["corners"][..., 2] -= min_z
        prop.faces["center"][..., 2] -= min_z
        return prop
