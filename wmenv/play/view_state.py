"""The state that a front end displays. The session thread writes it, and the front end's thread reads it."""

from dataclasses import dataclass, field
from time import monotonic

import numpy as np

from wmenv.actions import Action
from wmenv.play.live_score import ScoringWindow
from wmenv.play.score_summary import ScoreSummary

NOTIFICATION_SECONDS = 5
BUSY_INDICATOR_DELAY_SECONDS = 0.25


class MapTrajectory:
    """The commanded trajectory, projected onto the horizontal plane of the first camera."""

    def __init__(self) -> None:
        self.pose = np.eye(4)
        self.positions = [(0.0, 0.0)]
        """The (right, forward) coordinates."""

    def apply_action(self, action: Action) -> None:
        self.pose = self.pose @ action.to_matrix()
        if any(action[:3]):
            self.positions.append((self.pose[0, 3], self.pose[2, 3]))

    def sample_positions(self, max_count: int) -> list[tuple[float, float]]:
        """Return up to `max_count` evenly spaced positions from the first, followed by the last."""
        return [*self.positions[:: len(self.positions) // max_count + 1], self.positions[-1]]

    @property
    def heading(self) -> float:
        """Degrees clockwise from the first camera's forward axis."""
        return float(np.degrees(np.arctan2(self.pose[0, 2], self.pose[2, 2])))


@dataclass
class EpisodeReview:
    first_frame: np.ndarray
    last_frame: np.ndarray
    summary: ScoreSummary | None = None
    """None while the episode is being scored."""


@dataclass
class ViewState:
    title: str
    prompt: str = ""
    frame: np.ndarray | None = None
    applied: Action = field(default_factory=Action)
    step: int = 0
    max_steps: int | None = None
    total_reward: float | None = None
    """The sum of the episode's rewards; None until the model returns one."""
    trajectory: MapTrajectory = field(default_factory=MapTrajectory)
    status: str = ""
    busy_task: tuple[str, float] | None = None
    """A description of the model call in progress, and its monotonic start time."""
    is_streaming: bool = False
    """Whether frames are being requested, so that their intervals count toward the frame rate."""
    is_paused: bool = False
    review: EpisodeReview | None = None
    scoring_window: ScoringWindow | None = None
    draft: str = ""
    """The program that is being drafted for a whole-clip model, or the latest one that was run."""
    _notification: tuple[str, float] = ("", 0.0)

    def show_notification(self, text: str) -> None:
        self._notification = text, monotonic() + NOTIFICATION_SECONDS

    @property
    def notification(self) -> str:
        text, expiry_time = self._notification
        return text if monotonic() < expiry_time else ""

    @property
    def live_score(self) -> ScoreSummary | None:
        return window.summary if (window := self.scoring_window) else None

    def list_applied_keys(self) -> list[str]:
        return (self.applied.keys or "").split("+") if self.is_streaming else []

    def format_busy_status(self) -> str:
        """Return text such as "generating W  (2.4 s)"; empty for a call shorter than the indicator's delay."""
        task, start_time = self.busy_task or ("", monotonic())
        seconds = monotonic() - start_time
        return f"{task}  ({seconds:.1f} s)" if seconds > BUSY_INDICATOR_DELAY_SECONDS else ""

    def format_status(self, is_waiting: bool = False) -> str:
        """`is_waiting` is whether the next step has to wait for a slow model call."""
        if self.is_paused:
            return "paused: P resumes, . takes one step"
        idle_status = "waiting for a model" if is_waiting else "ready: press a key to move"
        return self.status or (self.applied.keys or "idle" if self.is_streaming else idle_status)

    def format_step_count(self) -> str:
        text = f"frame {self.step}" + (f" of {self.max_steps}" if self.max_steps else "")
        return text if self.total_reward is None else f"{text}, reward {self.total_reward:.4g}"
