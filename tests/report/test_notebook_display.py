from msgspec.structs import replace

from support.factories import DEFAULT_RESULT


def test_result_html_shows_score_explanation_and_escaped_notes():
    result = replace(
        DEFAULT_RESULT,
        case="<b>walk</b>",
        score=71.26,
        task_score=96.3,
        explanation="The <left> third changes.",
        metrics={"world_quality": 0.74, "novel_view_quality": None},
        notes={"novel_view_quality": "nothing is <revealed>"},
    )
    visible, _, collapsed = result._repr_html_().partition("<details>")
    assert all(text in visible for text in ("71.3", "96.3", "0.740", "&lt;left&gt;", "&lt;b&gt;walk"))
    assert "1 not measured" in collapsed and "nothing is &lt;revealed&gt;" in collapsed
