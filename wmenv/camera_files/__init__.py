"""Readers and writers of camera trajectory files."""

from wmenv.camera_files.formats import read_camera
from wmenv.camera_files.realestate10k import write_camera

__all__ = ["read_camera", "write_camera"]
