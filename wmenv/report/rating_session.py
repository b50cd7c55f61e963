"""The state of one rater's blind rating session. The ratings file is the only record of progress."""

import hmac
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

from wmenv.episodes import VIDEO
from wmenv.errors import InputError
from wmenv.io.storage import compute_fingerprint
from wmenv.report.media import transcode_for_browser
from wmenv.report.ratings import ASPECTS, RATING_SCALE, Rating, make_episode_key, read_ratings, write_ratings
from wmenv.report.records import ModelResults, ResultRecord, group_records


class AlreadyRatedError(InputError):
    """The rater has a different rating of this episode in the file, for example from another browser tab."""


def select_episodes(models: Sequence[ModelResults], rater: str, max_cases: int | None) -> list[ResultRecord]:
    """Select the episodes to rate. All raters get the same cases, shuffled per rater."""
    records = (record for model_results in models for record in model_results.records)
    with_video = (record for record in records if record.has_video and record.result.status != "failed")
    by_case = group_records(with_video, lambda record: [record.case_info.key])
    selected = [record for key in sorted(by_case)[:max_cases] for record in by_case[key]]  # digest order is random
    random.Random(rater).shuffle(selected)
    return selected


class RatingSession:
    """Episode ids are keyed hashes: they are stable across restarts with one `secret`, and do not reveal the model."""

    def __init__(self, records: Sequence[ResultRecord], file: Path, rater: str, secret: str) -> None:
        self.file, self.rater, self._secret = file, rater, secret
        self._records = {
            self._compute_id(record.model, record.case_info.case.id, record.result.seed): record for record in records
        }
        """By episode id, in presentation order."""

    def count_remaining(self) -> int:
        return len(self._records) - len(self._find_rater_ratings(self._read_file()))

    def check_writable(self) -> None:
        write_ratings(self.file, self._read_file())

    def get_state(self) -> dict[str, object]:
        """Return the data for page/rating.js: the progress, the next episode and the id of the last rated one."""
        rated = self._find_rater_ratings(self._read_file())
        next_id = next((episode_id for episode_id in self._records if episode_id not in rated), None)
        return {
            "total": len(self._records),
            "remaining": len(self._records) - len(rated),
            "episode": next_id and _describe_episode(next_id, self._records[next_id]),
            "lastRatedId": next(reversed(rated), None),
        }

    def read_video(self, episode_id: str) -> bytes:
        stored = self._get_record(episode_id).stored
        assert stored is not None
        source = f"{stored.directory}/{VIDEO}"
        return transcode_for_browser(source) or Path(source).read_bytes()

    def save_rating(self, episode_id: str, values: Mapping[str, int], replace: bool) -> None:
        """Write a rating. Repeating an equal rating changes nothing; a different one requires `replace`."""
        record, ratings = self._get_record(episode_id), self._read_file()
        aspects = _list_aspects(record)
        if set(values) != set(aspects) or not all(value in RATING_SCALE for value in values.values()):
            raise InputError(f"expected {' and '.join(aspects)} from {RATING_SCALE[0]} to {RATING_SCALE[-1]}")
        rating = Rating(
            self.rater, record.model, record.case_info.case.id, record.result.seed, *map(values.get, ASPECTS)
        )
        existing = self._find_rater_ratings(ratings).get(episode_id)
        if existing and not replace and (existing.quality, existing.control) != (rating.quality, rating.control):
            saved = (f"{name} {value:g}" for name in ASPECTS if (value := getattr(existing, name)) is not None)
            raise AlreadyRatedError(f"you already rated this video ({', '.join(saved)})")
        write_ratings(self.file, [*(other for other in ratings if other is not existing), rating])

    def undo_rating(self, episode_id: str) -> None:
        """Delete the rater's rating of the episode, and present that episode next."""
        record, ratings = self._get_record(episode_id), self._read_file()
        existing = self._find_rater_ratings(ratings).get(episode_id)
        write_ratings(self.file, [rating for rating in ratings if rating is not existing])
        self._records = {episode_id: record} | self._records

    def skip_episode(self, episode_id: str) -> None:
        """Move the episode to the end of the presentation order."""
        self._get_record(episode_id)
        self._records[episode_id] = self._records.pop(episode_id)

    def _get_record(self, episode_id: str) -> ResultRecord:
        if episode_id not in self._records:
            raise InputError("this video is not part of the running session; reload the page")
        return self._records[episode_id]

    def _read_file(self) -> list[Rating]:
        return read_ratings(self.file, for_rewrite=True) if self.file.exists() and self.file.stat().st_size else []

    def _find_rater_ratings(self, ratings: Sequence[Rating]) -> dict[str, Rating]:
        """Return this rater's `ratings` of the session's episodes by episode id, in file order."""
        rater_ratings = (rating for rating in ratings if rating.rater == self.rater)
        by_id = {self._compute_id(rating.model, rating.case, rating.seed): rating for rating in rater_ratings}
        return {episode_id: rating for episode_id, rating in by_id.items() if episode_id in self._records}

    def _compute_id(self, model: str, case: str, seed: int | None) -> str:
        message = compute_fingerprint(self.rater, make_episode_key(model, case, seed))
        return hmac.new(self._secret.encode(), message.encode(), "sha256").hexdigest()[:16]


def _list_aspects(record: ResultRecord) -> list[str]:
    """A free trajectory has no keys to display, so a rater cannot judge its control."""
    return list(ASPECTS) if record.case_info.action else ["quality"]


def _describe_episode(episode_id: str, record: ResultRecord) -> dict[str, object]:
    """Describe the episode by its case, which is the same for every model."""
    case = record.case_info.case
    program = case.program if record.case_info.action else None
    segments = (
        [(keys, (last - first) / len(program)) for keys, first, last in program.get_segments()] if program else []
    )
    return {"id": episode_id, "prompt": case.prompt, "aspects": _list_aspects(record), "segments": segments}
