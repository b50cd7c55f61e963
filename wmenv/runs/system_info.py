"""Hardware and package versions that a run records for provenance."""

import os
import platform
import shutil
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path

import cv2

RECORDED_PACKAGES = ("wmenv", "av", "gymnasium", "numba", "numpy", "scipy")


@cache
def get_package_versions() -> dict[str, str]:
    return {"python": platform.python_version(), "opencv": cv2.__version__} | {
        name: version(name) for name in RECORDED_PACKAGES
    }


@cache
def get_hardware_info() -> dict[str, str]:
    info_by_key = {
        "system": platform.platform(),
        "cpu": _get_cpu_name(),
        "cores": str(os.cpu_count()),
        "gpu": _describe_gpus(),
    }
    return {name: value for name, value in info_by_key.items() if value}


def _get_cpu_name() -> str:
    lines = info.read_text().splitlines() if (info := Path("/proc/cpuinfo")).is_file() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())


def _describe_gpus() -> str:
    """Return the name, memory and driver version of each GPU visible to this process, or "" if none."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible == "" or not shutil.which("nvidia-smi"):
        return ""
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    process = subprocess.run([*query, *([f"--id={visible}"] if visible else [])], capture_output=True, text=True)
    return "; ".join(process.stdout.splitlines()) if process.returncode == 0 else ""
