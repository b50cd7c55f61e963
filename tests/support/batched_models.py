"""One small stochastic world, behind each model interface. It needs only numpy, so it runs in a worker too."""

import numpy as np

WIDTH, HEIGHT = 8, 6


def make_spec(**overrides):
    return {"control": "keys", "width": WIDTH, "height": HEIGHT, **overrides}


def advance_frame(frame, rng, control, step):
    """Modify `frame` in place, so that it depends on the whole history of actions and random numbers."""
    if control.actions is not None:
        command = np.ravel(control.actions[step]).astype(float)
    elif control.keys is not None:
        command = np.concatenate([control.keys[step], control.mouse[step]])
    else:
        command = control.poses[step].ravel() * 40 if control.poses is not None else np.array([len(control.text)])
    frame[:] = np.roll(frame, 1, axis=1) + np.uint8(int(command @ 3.0 ** (np.arange(len(command)) % 5)) % 256)
    frame[0, 0, 0] = rng.integers(256)
    return frame.copy()


def run_row(frame, rng, control, terminal_fraction):
    frames = np.array([advance_frame(frame, rng, control, step) for step in range(control.steps)])
    return {
        "frames": frames,
        "reward": frames[:, 1, 1, 1] / 255,
        "terminated": frames[:, 0, 0, 0] < 256 * terminal_fraction,
    }


def get_initial_frame(start):
    return start.context.sum(axis=0, dtype=np.uint8)


class Stateful:
    def __init__(self, terminal_fraction=0.0, **spec):
        self.spec, self.terminal_fraction = make_spec(**spec), terminal_fraction

    def reset(self, start):
        self.frame, self.rng = get_initial_frame(start), np.random.default_rng(start.seed)

    def generate(self, control):
        return run_row(self.frame, self.rng, control, self.terminal_fraction)


class Branching(Stateful):
    """Its state methods copy nothing."""

    def get_state(self):
        return {"frame": self.frame, "rng": self.rng}

    def set_state(self, state):
        self.frame, self.rng = state["frame"], state["rng"]


class Batched:
    """Modifies its state in place. With `reset_together`, the state also grows at each call."""

    def __init__(self, terminal_fraction=0.0, **spec):
        self.spec, self.terminal_fraction, self.batch_sizes = make_spec(**spec), terminal_fraction, []

    def reset_batch(self, starts):
        rngs = np.array([np.random.default_rng(start.seed) for start in starts], object)
        frames = np.array([get_initial_frame(start) for start in starts])
        return {"frames": frames, "nested": (rngs, [None]), "cache": np.zeros((len(starts), 0))}

    def generate_batch(self, state, control):
        self.batch_sizes.append(len(state["frames"]))
        outputs = []
        for row, (frame, rng) in enumerate(zip(state["frames"], state["nested"][0], strict=True)):
            fields = {
                name: value[row] for name, value in vars(control).items() if name != "steps" and value is not None
            }
            outputs.append(run_row(frame, rng, type(control)(control.steps, **fields), self.terminal_fraction))
        if self.spec.get("reset_together"):
            state["cache"] = np.pad(state["cache"], ((0, 0), (0, 1)))
        return {"state": state, **{key: np.array([output[key] for output in outputs]) for key in outputs[0]}}


def shift_by_keys(start, control):
    frame, rng = get_initial_frame(start), np.random.default_rng(start.seed)
    return run_row(frame, rng, control, 0.0)


shift_by_keys.spec = make_spec(context_frames=3)
