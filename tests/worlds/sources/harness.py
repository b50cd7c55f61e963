"""Helpers that run an adapter against its model's own source: python check_NAME.py CHECKOUTS FIRST_FRAME

The script, its argument parser and its camera reader are the real ones. Only the networks are replaced.
Each check runs at least three consecutive episodes in a separate process, as a worker would. It sets no option that
the adapter does not set.
"""

import importlib.abc
import importlib.util
import sys
import types
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import torch

from wmenv import Case, Program, WorldEnv

CHECKOUTS, FIRST_FRAME = Path(sys.argv[1]).absolute(), sys.argv[2]
PROMPT = "--help 'one' \"two\"\n$(three) {file}"
COMPOUND_PLAN = "W+→:4 A+↑:4"
PLANS = ("S:4", COMPOUND_PLAN, "D+←:8")


class ModuleStubber(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, names):
        self.names = tuple(f"{name}." for name in names.split())
        sys.meta_path.insert(0, self)

    def find_spec(self, name, *_):
        return (
            importlib.util.spec_from_loader(name, self, is_package=True) if f"{name}.".startswith(self.names) else None
        )

    def create_module(self, spec):
        return MagicMock(__path__=[], __spec__=spec, __version__="9.9")

    def exec_module(self, module):
        pass


class CudaRedirect(torch.overrides.TorchFunctionMode):
    """Runs on the CPU every torch call that names a CUDA device."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        if function is torch.Tensor.cuda:
            return arguments[0]
        return function(*map(to_cpu, arguments), **{name: to_cpu(value) for name, value in (keywords or {}).items()})


def to_cpu(value):
    return "cpu" if isinstance(value, str | torch.device) and str(value).startswith("cuda") else value


def redirect_cuda_to_cpu():
    CudaRedirect().__enter__()
    for name in ("set_device", "synchronize", "get_device_name", "is_bf16_supported"):
        setattr(torch.cuda, name, MagicMock())


def register_bare_packages(root, *names):
    """Register packages without running their __init__, which imports every network."""
    for name in names:
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(CHECKOUTS / root / name.replace(".", "/"))]


def load_adapter(adapter, checkout=None, weights_root="/", **settings):
    model = adapter(**({"checkout": str(CHECKOUTS / checkout)} if checkout else {}), **settings)
    model._find_weights = lambda: {
        source.setting: str(Path(weights_root, f"{source.setting}-5b")) for source in model.weight_files
    }
    model.warm_up()
    return WorldEnv(model), model


def run_episode(env, plan, seed=7):
    """Run `plan`, and return the applied (N, 4, 4) poses."""
    case = Case(id="a", image=FIRST_FRAME, prompt=PROMPT)
    _, info = env.reset(seed=seed, options={"case": case, "plan": plan})
    while "planned" in info:
        info = env.step(info["planned"])[4]
    return Program.from_actions(env.plan).poses()


def assert_rays(plucker, poses, start, tolerance=1e-4):
    """Assert that `plucker`, (frames, height, width, 6) moments and directions, matches `poses`."""
    fx, fy, cx, cy = start.intrinsics
    for row, column in ((0, 0), (plucker.shape[1] * 5 // 8, plucker.shape[2] - 20)):
        ray = np.array([(column + 0.5 - cx) / fx, (row + 0.5 - cy) / fy, 1])
        directions = poses[:, :3, :3] @ (ray / np.linalg.norm(ray))
        expected = np.hstack([np.cross(poses[:, :3, 3], directions), directions])
        np.testing.assert_allclose(plucker[:, row, column], expected, atol=tolerance)
