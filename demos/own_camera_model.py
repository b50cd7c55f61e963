"""Camera control, 8 then 12 frames per call. Usage: wmenv check demos/own_camera_model.py:Poster"""

import cv2
import numpy as np


class Poster:
    def __init__(self, distance=4.0, width=320, height=192):
        self.spec = {"control": "camera", "width": width, "height": height, "chunks": [8, 12]}
        self.size, self.plane = (width, height), np.array([0, 0, 1 / distance])

    def reset(self, start):
        fx, fy, cx, cy = start.intrinsics
        self.image, self.K = start.image, np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def generate(self, control):
        homographies = [pose[:3, :3] + np.outer(pose[:3, 3], self.plane) for pose in np.linalg.inv(control.poses)]
        return [cv2.warpPerspective(self.image, self.K @ H @ np.linalg.inv(self.K), self.size) for H in homographies]
