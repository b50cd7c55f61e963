from dataclasses import replace

import pytest

from wmenv.checklists import Item
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.judges import make_judge
from wmenv.evaluators.judges.local_vlm import YesNoClassifier

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")
tiny_vlms = pytest.importorskip("support.tiny_vlms")


@pytest.mark.slow
def test_smolvlm_distinguishes_red_from_green(inquiry, capfd):
    """Run the real model. The first run downloads 500 MB."""
    items = [Item(color, f"Is the picture {color}?", "color") for color in ("red", "green")]
    red = replace(inquiry, frames=[inquiry.frames[0].repeat(8, 0).repeat(8, 1)], context="", items=items)
    state_before = torch.get_rng_state().tolist(), torch.get_num_threads()
    answers = make_judge("local:HuggingFaceTB/SmolVLM-256M-Instruct").answer(red)
    assert [answer.satisfied for answer in answers] == [True, False]
    assert (torch.get_rng_state().tolist(), torch.get_num_threads()) == state_before and torch.is_grad_enabled()
    assert capfd.readouterr().out == ""


def test_directory_without_model_gives_one_line_error(inquiry, tmp_path):
    with pytest.raises(UnmeasurableError, match=r"\A.* could not be loaded .*\Z"):
        make_judge(f"local:{tmp_path}").answer(inquiry)


@pytest.mark.parametrize("build_family", [tiny_vlms.build_llava, tiny_vlms.build_gemma, tiny_vlms.build_qwen])
def test_prefix_caching_matches_full_forward_pass(build_family, inquiry, tmp_path):
    classifier = YesNoClassifier(tiny_vlms.save_model(build_family, tmp_path))
    prompts = [f"the candle {item.question}" for item in inquiry.items]
    for image in inquiry.frames:
        for prompt, actual in zip(prompts, classifier.compute_probabilities(image, prompts), strict=True):
            inputs = classifier.encode_inputs(image, prompt)
            assert inputs["input_ids"][0].tolist().count(tiny_vlms.VOCABULARY.index("<s>")) == 1
            expected = classifier.model(**inputs).logits[0, -1].softmax(0)
            assert expected[tiny_vlms.VOCABULARY.index("yes")].item() == pytest.approx(actual[0], rel=1e-3)
            assert expected[tiny_vlms.VOCABULARY.index("no")].item() == pytest.approx(actual[1], rel=1e-3)


def test_checkpoint_with_missing_tensors_is_rejected(inquiry, tmp_path):
    directory = tiny_vlms.save_model(tiny_vlms.build_llava, tmp_path, omitted_tensors="vision_tower")
    with pytest.raises(UnmeasurableError, match=r"missing .* tensors"):
        make_judge(f"local:{directory}").answer(inquiry)


@pytest.mark.slow
def test_low_yes_no_probability_is_unmeasurable(inquiry, tmp_path):
    judge = make_judge(f"local:{tiny_vlms.save_model(tiny_vlms.build_llava, tmp_path)}")
    with pytest.raises(UnmeasurableError, match="neither yes nor no"):
        judge.answer(inquiry)


def test_chat_template_error_is_unmeasurable(inquiry, tmp_path):
    directory = tiny_vlms.save_model(tiny_vlms.build_llava, tmp_path)
    (tmp_path / "chat_template.jinja").write_text("{{ raise_exception('no system message') }}")
    with pytest.raises(UnmeasurableError, match="no system message"):
        make_judge(f"local:{directory}").answer(inquiry)
