"""Agreement between metrics and human ratings, by the statistical tests of the iWorld-Bench paper.

Each episode's mean rating is one observation.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy import stats

from wmenv.errors import InputError
from wmenv.report.confidence_intervals import compute_mean
from wmenv.report.ranking import Ranking
from wmenv.report.ratings import ASPECTS, describe_unknown_models, match_ratings, read_rating_files
from wmenv.report.records import ResultRecord, group_records
from wmenv.report.tables import MODEL_COLUMN, OPPONENT_COLUMN, ReportTable, TableCell, TableColumn

MIN_SAMPLES, MAX_EXACT_SAMPLES = 3, 8
ALPHA = 0.05
ASPECT_COLUMN, P_COLUMN = TableColumn("rating"), TableColumn("p", 4, min_displayed=1e-4)

_RatedEpisodes = Sequence[tuple[ResultRecord, float]]


def build_agreement_tables(files: Sequence[Path], ranking: Ranking) -> tuple[list[ReportTable], list[str]]:
    """Return the rating tables, and warnings about the content of `files` that they exclude."""
    ratings, warnings = read_rating_files(files)
    warnings += describe_unknown_models(ratings, ranking.names)
    rated = match_ratings(ratings, ranking.models)
    means = {
        aspect: [(record, compute_mean(getattr(rating, aspect) for rating in group)) for record, group in rated]
        for aspect in ASPECTS
    }
    mean_ratings = {
        aspect: [(record, mean) for record, mean in group if mean is not None] for aspect, group in means.items()
    }
    if not any(mean_ratings.values()):
        raise InputError(f"no rating in {', '.join(map(str, files))} matches the models {', '.join(ranking.names)}")
    rating_values = {aspect: _group_by_model(group, ranking.names) for aspect, group in mean_ratings.items()}
    matched = [rating for _, group in rated for rating in group]
    description = (
        f"Mean ratings from 1 to 5, over {len(matched):,} ratings. Raters: {len({rating.rater for rating in matched})}."
    )
    description = " ".join([description, *warnings])
    counts = group_records((record for record, _ in rated), lambda record: [record.model])
    rows: list[list[TableCell]] = [
        [model, len(counts[model]), *(compute_mean(rating_values[aspect].get(model, [])) for aspect in ASPECTS)]
        for model in ranking.names
        if model in counts
    ]
    columns = [
        MODEL_COLUMN,
        TableColumn("episodes", 0),
        *(TableColumn(aspect, 2, best_value=5, higher_is_better=True) for aspect in ASPECTS),
    ]
    tables = [
        ReportTable("ratings", "Ratings", description, columns, rows),
        _build_spearman_table(mean_ratings),
        _build_kruskal_table(rating_values),
        _build_dunn_table(rating_values),
    ]
    return tables, warnings


def run_dunn_test(groups: Mapping[str, Sequence[float]]) -> list[tuple[str, str, float, float]]:
    """Return (group, group, tie-corrected z, Bonferroni-corrected p) for each pair of `groups` (Dunn, 1964)."""
    ranks = stats.rankdata(np.concatenate(list(groups.values())))
    group_ranks = dict(
        zip(groups, np.split(ranks, np.cumsum([len(group) for group in groups.values()])[:-1]), strict=True)
    )
    variance = len(ranks) * (len(ranks) + 1) / 12 * stats.tiecorrect(ranks)
    pairs, results = list(combinations(group_ranks, 2)), []
    for a, b in pairs:
        z = float(
            (group_ranks[a].mean() - group_ranks[b].mean())
            / np.sqrt(variance * (1 / len(group_ranks[a]) + 1 / len(group_ranks[b])))
        )
        results.append((a, b, z, min(1.0, float(2 * stats.norm.sf(abs(z)) * len(pairs)))))
    return results


def _group_by_model(mean_ratings: _RatedEpisodes, models: Sequence[str]) -> dict[str, list[float]]:
    rating_values = {
        model: [rating_value for record, rating_value in mean_ratings if record.model == model] for model in models
    }
    return {model: group for model, group in rating_values.items() if group}


def _build_spearman_table(mean_ratings: Mapping[str, _RatedEpisodes]) -> ReportTable:
    rows: list[list[TableCell]] = []
    for aspect, episodes in mean_ratings.items():
        by_metric: dict[str, list[tuple[str, float, float]]] = {}
        for record, rating_value in episodes:
            for name, value in {"score": record.result.score, **record.result.metrics}.items():
                if value is not None:
                    by_metric.setdefault(name, []).append((record.model, rating_value, value))
        for name, points in by_metric.items():
            models = [[point[1:] for point in points if point[0] == model] for model in {point[0] for point in points}]
            means = [tuple(map(fmean, zip(*pairs, strict=True))) for pairs in models]
            rows.append(
                [
                    aspect,
                    name.replace("_", " "),
                    *_compute_spearman_cells(means),
                    *_compute_spearman_cells([point[1:] for point in points]),
                ]
            )
    columns = [ASPECT_COLUMN, TableColumn("measure")]
    for unit in ("models", "episodes"):
        columns += [TableColumn(unit, 0), TableColumn(f"ρ over {unit}", 2), P_COLUMN._replace(title=f"p over {unit}")]
    description = (
        "Spearman's ρ between ratings and each metric, over per-model means of the rated episodes and over individual "
        "episodes. It requires at least three points and nonzero variance in both variables."
    )
    return ReportTable("ratings-spearman", "Agreement with the metrics", description, columns, rows)


def _compute_spearman_cells(points: Sequence[Sequence[float]]) -> list[TableCell]:
    """Return [point count, ρ, p] for (rating, metric) `points`; ρ and p are None if undefined."""
    if len(points) < MIN_SAMPLES or not np.ptp(points, axis=0).all():
        return [len(points), None, None]
    ranks = stats.rankdata(points, axis=0).T
    spearman = stats.spearmanr(*ranks)
    # SciPy's asymptotic p-value is 0 for three concordant points, so small samples use an exact permutation test.
    exact = stats.PermutationMethod(n_resamples=np.inf)
    p = stats.pearsonr(*ranks, method=exact).pvalue if len(points) <= MAX_EXACT_SAMPLES else spearman.pvalue
    return [len(points), float(spearman.statistic), float(p)]


def _build_kruskal_table(rating_values: Mapping[str, Mapping[str, Sequence[float]]]) -> ReportTable:
    rows: list[list[TableCell]] = []
    for aspect, groups in rating_values.items():
        if _is_testable(groups):
            count, (h, p) = sum(map(len, groups.values())), stats.kruskal(*groups.values())
            rows.append([aspect, len(groups), count, float(h), float(p), float(h / (count - 1))])
    columns = [
        ASPECT_COLUMN,
        TableColumn("models", 0),
        TableColumn("episodes", 0),
        TableColumn("H", 2),
        P_COLUMN,
        TableColumn("ε²", 3),
    ]
    description = "The effect size ε² is the fraction of rank variance explained by the model."
    return ReportTable("ratings-kruskal", "Kruskal-Wallis test across models", description, columns, rows)


def _build_dunn_table(rating_values: Mapping[str, Mapping[str, Sequence[float]]]) -> ReportTable:
    rows: list[list[TableCell]] = [
        [aspect, a, b, z, p, "tie" if p >= ALPHA else "ahead" if z > 0 else "behind"]
        for aspect, groups in rating_values.items()
        if _is_testable(groups)
        for a, b, z, p in run_dunn_test(groups)
    ]
    columns = [
        ASPECT_COLUMN,
        MODEL_COLUMN,
        OPPONENT_COLUMN,
        TableColumn("z", 2),
        P_COLUMN,
        TableColumn("verdict"),
    ]
    return ReportTable(
        "ratings-dunn", "Pairwise rating differences", "Dunn's test with Bonferroni correction.", columns, rows
    )


def _is_testable(groups: Mapping[str, Sequence[float]]) -> bool:
    return len(groups) > 1 and len({rating_value for group in groups.values() for rating_value in group}) > 1
