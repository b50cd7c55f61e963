"""The sentences that name the best model of a ranking, and say how certain that is."""

from collections.abc import Sequence

from wmenv.report.ranking import Ranking
from wmenv.report.ranking_tables import make_criterion_column

MAX_LISTED_NAMES = 4


def describe_best_model(ranking: Ranking) -> str:
    if not ranking.ranked_names:
        return "No episode has a score, so the models are not ranked."
    best, *others = ranking.ranked_names
    score, label = ranking.scores[best], ranking.criterion.inline_label
    assert score is not None
    mean = make_criterion_column(ranking).format_cell(score.value)
    if not others:
        sentences = [f"{best} has a mean {label} of {mean}."]
    else:
        sentences = [f"{best} ranks first of {len(others) + 1} models, with a mean {label} of {mean}."]
        sentences += _describe_lead(ranking, best, others)
    if reasons := ranking.describe_missing_results(ranking.models[0]):
        sentences.append(f"Its mean is incomplete: {'; '.join(reasons)}.")
    return " ".join(sentences)


def _describe_lead(ranking: Ranking, best: str, others: Sequence[str]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for name in others:
        difference = ranking.differences.get((best, name))
        is_testable = difference is not None and difference.low is not None
        groups.setdefault(ranking.get_comparison(best, name) if is_testable else "untestable", []).append(name)
    if set(groups) == {"ahead"}:
        gap = ranking.differences[best, others[0]]
        lead = make_criterion_column(ranking).format_cell(gap if gap.sign > 0 else gap.to_negated())
        if len(others) == 1:
            return [f"On the same cases it is significantly better than {others[0]}, by {lead}."]
        return [
            f"On the same cases it is significantly better than every other model, and leads {others[0]} by {lead}."
        ]
    templates = {
        "tie": "It is tied with {names}: these cases do not separate them.",
        "behind": "On the cases that they share, it is significantly worse than {names}.",
        "untestable": "It shares too few first frames with {names} to test the difference.",
        "ahead": "It is significantly better than {names}.",
    }
    return [text.format(names=_join_names(groups[key])) for key, text in templates.items() if key in groups]


def _join_names(names: Sequence[str]) -> str:
    if len(names) > MAX_LISTED_NAMES:
        names = [*names[: MAX_LISTED_NAMES - 1], f"{len(names) - MAX_LISTED_NAMES + 1} other models"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
