"""The play session in which keyboard and mouse input controls a model."""

import sys
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from time import monotonic

import numpy as np
from msgspec.structs import replace

from wmenv.actions import Action
from wmenv.cases import Case
from wmenv.env import WorldEnv
from wmenv.errors import InputError, ModelError, UnsupportedError, WmenvError
from wmenv.play.case_iterator import CaseIterator
from wmenv.play.episode_saver import EpisodeSaver
from wmenv.play.live_score import ScoringWindow
from wmenv.play.lockstep import ActionRequest, Lockstep
from wmenv.play.retracing import plan_return, remove_idle_actions
from wmenv.play.session import PlaySession
from wmenv.play.view_state import MapTrajectory
from wmenv.programs import Program
from wmenv.recorder import BackgroundRecorder
from wmenv.worlds.base import Spec
from wmenv.worlds.plan_fitting import fit_action, fit_plan

AGENT_NAME = "Player"
DRAFT_HINT = "hold keys to build a program; Enter generates it"
MISSING_PROMPT_MESSAGE = "this model generates its first frame from text, so `prompt` is required"
NATIVE_MODEL_MESSAGE = (
    "has a native action space, and play sends only keys; "
    "record an episode with `wmenv collect` or `wmenv run`, and show it with --replay"
)
SLOW_CALL_SECONDS = 1.0
GENERATION_MARGIN = 1.5  # the next model call is allowed this multiple of the previous call's duration


class LiveSession(PlaySession):
    """Has four states: drafting a program, running queued actions, following user input, and idle."""

    def __init__(
        self,
        name: str,
        make_env: Callable[[], WorldEnv],
        cases: CaseIterator,
        program: Program | None,
        fps: float | None,
        output_directory: Path,
        lockstep: Lockstep,
    ) -> None:
        super().__init__(name, fps, output_directory, lockstep.input_state)
        self.spec: Spec | None = None
        """None until the model has loaded."""
        self._lockstep, self._member = lockstep, lockstep.add_member(lambda: not self._is_finished)
        self._name, self._make_env, self._cases, self._initial_program = name, make_env, cases, program
        self._recorder: BackgroundRecorder | None = None
        self._draft: list[Action] | None = None
        self._queued_actions: deque[Action] = deque()
        self._is_finished = self._is_started = False
        self._generation_seconds, self.view.status = 0.0, "starting"
        self._saver = EpisodeSaver(output_directory, self.view.show_notification)

    def close(self) -> None:
        self._saver.close()
        super().close()

    def send_command(self, name: str) -> None:
        """Handle "save" immediately, without waiting for a slow model, and queue any other command."""
        if name == "save":
            self._saver.save_episode(self._recorder)
        else:
            super().send_command(name)

    def list_commands(self) -> list[str]:
        return ["save", *super().list_commands()]

    def save_unsaved_motion(self) -> None:
        self._saver.save_unsaved_motion(self._recorder)

    def run_program(self, program: Program) -> None:
        """Restart the current case, and run `program`."""
        draft = Program.from_actions(list(self._draft or ()))
        # The text of a draft omits the speeds of the mouse and of Shift.
        self._queue_command(lambda: self._start_episode(draft if str(draft) == str(program) else program))

    def edit_draft(self, program: Program) -> None:
        """Replace the draft of a whole-clip model. It has no effect unless a program is being drafted."""
        self._queue_command(lambda: self._replace_draft(program.actions()[: self.view.max_steps]))

    def start_custom_case(self, image: Path | None, prompt: str) -> None:
        """Start an episode with `prompt`, from `image` or else from the current case. Only "next" leaves it."""
        self._queue_command(lambda: self._start_custom_case(image, prompt))

    def _queue_command(self, handler: Callable[[], object]) -> None:
        super()._queue_command(handler)
        self._lockstep.cancel_requests()

    def _is_halted(self) -> bool:
        """Let a slow model continue its queued actions while suspended, so that the user can switch tabs."""
        if self._queued_actions and self._generation_seconds > SLOW_CALL_SECONDS and not self._spec.whole_clip:
            return self.view.is_paused
        return super()._is_halted()

    def _get_command_handlers(self) -> dict[str, Callable[[], object]]:
        return {
            "reset": self._start_episode,
            "next": self._start_next_case,
            "back": self._retrace_trajectory,
            "enter": self._submit_draft,
            "undo": self._undo_segment,
        }

    def _open_source(self) -> None:
        with self._mark_busy("loading the model"):
            self._env = self._make_env()
        self.spec = self._spec = spec = self._env.model_spec
        if spec.control == "native":
            raise InputError(f"{self._name} {NATIVE_MODEL_MESSAGE}")
        # Step without input only if that neither consumes a limited frame budget nor delays the next key press.
        self._is_free_running = spec.chunks == (1,) and not spec.max_steps and "none" in (spec.actions or ["none"])
        self._start_next_case(self._initial_program)
        self._is_started = True

    def _release_resources(self) -> None:
        if hasattr(self, "_env"):
            self._env.close()

    def _start_next_case(self, plan: Program | None = None) -> None:
        self._case, self._seed = next(self._cases)
        self._start_episode(plan)

    def _start_custom_case(self, image: Path | None, prompt: str) -> None:
        if image and self._spec.start != "image":
            self.view.show_notification(f"{self._name} cannot start from an image")
        elif not prompt and self._spec.start == "prompt":
            self.view.show_notification(MISSING_PROMPT_MESSAGE)
        else:
            self._case = replace(
                Case(id=image.stem, image=str(image.absolute())) if image else self._case, prompt=prompt
            )
            self._start_episode()

    def _start_episode(self, plan: Program | None = None) -> None:
        frame, env, view = None, self._env, self.view
        with self._display_errors():
            if plan:
                fit_plan(self._spec, plan)  # an unsupported plan raises here, and leaves the current episode intact
            if plan or self._spec.start != "prompt":
                if self._recorder:
                    self._recorder.detach_model()
                frame = self._reset_env(plan)
            elif not self._case.prompt:
                raise InputError(MISSING_PROMPT_MESSAGE)
            # Read before the recorder applies the video length limit, which is half an hour away and is not displayed.
            max_steps = self._spec.max_steps if frame is None else env.episode_length
            self._recorder, self._is_finished = None if frame is None else BackgroundRecorder(env, AGENT_NAME), False
            self._queued_actions = deque(env.plan if plan and env.plan else ())
            self._draft = [] if self._spec.whole_clip and not plan else None
            self._member.owed_step_count = 0
            view.title, view.prompt, view.draft = f"{self._name}  {self._case.id}", self._case.prompt, str(plan or "")
            view.scoring_window = None if frame is None else ScoringWindow(frame, self._spec.fps)
            self._show_first_frame(frame, max_steps)
            view.is_paused = False
            view.status = f"playing {plan}" if plan else DRAFT_HINT if self._spec.whole_clip else ""

    def _reset_env(self, plan: Program | None) -> np.ndarray:
        self._is_finished = False  # so that the other sessions wait for this one
        try:
            with self._mark_busy(f"generating {plan}" if self._spec.start == "prompt" else "warming up"):
                return self._env.reset(seed=self._seed, options={"case": self._case, "plan": plan})[0]
        except WmenvError:  # the previous episode can be saved, but not continued
            self._is_finished, self.view.status = True, "this case cannot be started: V saves, N goes to the next"
            raise

    def _advance_frame(self, force_step: bool = False) -> bool:
        if self._is_finished:
            return False
        with self._display_errors():
            action = self._queued_actions.popleft() if self._queued_actions else self._poll_action(force_step)
            if action is None:
                return False
            if self._draft is None:
                self._step_env(action)
            else:
                self._append_to_draft(action)
        return True

    def _poll_action(self, force_step: bool) -> Action | None:
        if self._draft is None and self._env.buffered_frame_count:
            return self.view.applied
        # Poll as late as the next frame's due time allows, so that a key pressed until then is in that frame.
        self._close_event.wait(self._next_frame_time - GENERATION_MARGIN * self._generation_seconds - monotonic())
        is_auto_stepping = self._is_free_running and self.view.step > 0 and not self.view.review
        chunk_index = bisect_right(list(accumulate(self._spec.chunks)), self.view.step)
        request = ActionRequest(
            step_count=self._spec.get_chunk_size(chunk_index) if self._draft is None else 1,
            has_variable_speed=self._spec.control == "camera",
            steps_without_input=force_step or is_auto_stepping,
        )
        action = self._lockstep.poll_action(self._member, request)
        return None if action is None else fit_action(self._spec, action)

    def _step_env(self, action: Action) -> None:
        view = self.view
        assert self._recorder and view.scoring_window
        is_model_call, start_time = not self._env.buffered_frame_count, monotonic()
        description = self._env.commanded_plan if self._spec.whole_clip else action.keys or "the trajectory"
        with self._mark_busy(f"generating {description}"):
            frame, applied, self._is_finished = self._recorder.step_env(action)
        if is_model_call:
            self._generation_seconds = monotonic() - start_time
        self._show_next_frame(frame, applied, self._spec.fps)
        view.scoring_window.add_step(frame, applied)
        if (episode := self._env.episode).chunk.rewards:
            view.total_reward = (view.total_reward or 0.0) + episode.reward
        if self._is_finished:
            self._queued_actions.clear()
        # Either the last queued action has just run, or the episode has ended.
        if not self._queued_actions and (view.status or self._is_finished):
            cause = "the model terminated the episode" if episode.terminated else "episode ended"
            view.status = f"{cause}: V saves, R restarts" if self._is_finished else ""
            self.input_state.clear_pending()
            self._start_review(self._recorder.first_frame, self._recorder.take_snapshot())

    def _append_to_draft(self, action: Action) -> None:
        assert self._draft is not None
        if len(self._draft) == self.view.max_steps:
            raise UnsupportedError("the program has reached the model's max_steps; Enter generates it")
        self._draft.append(action)
        self._show_next_frame(self.view.frame, action, self._spec.fps)
        self.view.status = self.view.draft = str(Program.from_actions(self._draft))

    def _undo_segment(self) -> None:
        if self._draft:
            self._replace_draft(self._draft[: Program.from_actions(self._draft).get_segments()[-1].start_frame])

    def _replace_draft(self, actions: list[Action]) -> None:
        if self._draft is not None:
            view, trajectory = self.view, MapTrajectory()
            for action in actions:
                trajectory.apply_action(action)
            self._draft, view.trajectory, view.step = actions, trajectory, len(actions)
            view.draft = str(Program.from_actions(actions))
            view.status = view.draft or DRAFT_HINT

    def _submit_draft(self) -> None:
        if self._draft:
            self._start_episode(Program.from_actions(self._draft))

    def _retrace_trajectory(self) -> None:
        while (
            self._recorder
            and self._draft is None
            and not self._queued_actions
            and not self._is_finished
            and (self._env.buffered_frame_count or self._member.owed_step_count > 0)
        ):
            self._advance_frame()
        outbound = remove_idle_actions(self._draft or (self._recorder.actions if self._recorder else []))
        if not outbound:
            self.view.show_notification("no motion to retrace")
            return
        return_program, max_steps = plan_return(outbound, self._spec), self.view.max_steps
        if (
            self._draft
            or self._is_finished
            or self._env.plan
            or (max_steps and self.view.step + len(return_program) > max_steps)
        ):
            # Too few steps remain for the return, so the whole round trip is generated in a new episode.
            self._start_episode(outbound + outbound.inverse())
            return
        with self._display_errors():
            self._queued_actions = deque(fit_action(self._spec, action) for action in return_program.actions())
            self.view.status, self.view.is_paused = "retracing", False

    @contextmanager
    def _display_errors(self) -> Iterator[None]:
        """Show a WmenvError on screen, so that the episode so far can still be saved.

        Before the first episode has started, the error is raised instead.
        """
        try:
            yield
        except WmenvError as error:
            if not self._is_started:
                raise InputError(f"{self._name}: {error}") if isinstance(error, UnsupportedError) else error from None
            self._queued_actions.clear()
            if isinstance(error, ModelError):
                print(f"wmenv: {error}", file=sys.stderr)
                self._is_finished, self.view.status = True, f"{str(error).splitlines()[0]}; V saves, R restarts"
            else:
                self.view.show_notification(str(error))
                self._close_event.wait(1 / self._spec.fps)
