"""A judge that runs a vision-language model in the current process with transformers."""

import copy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from wmenv.checklists import Answer, Item
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.judges.base import Inquiry
from wmenv.evaluators.judges.frames import make_frame_grid
from wmenv.evaluators.neural.runtime import (
    isolate_inference,
    isolate_loading,
    load_once,
    require_extra,
    select_device,
    summarize_error,
)
from wmenv.io.storage import compute_fingerprint, hash_file

# If P(yes) + P(no) for the first token is below this, the model's reply is not a yes/no answer.
MIN_YES_NO_PROBABILITY = 0.5
# The weights, configuration, tokenizer and chat template in a model directory.
MODEL_FILE_SUFFIXES = (".safetensors", ".bin", ".json", ".model", ".txt", ".jinja")


@dataclass(frozen=True)
class LocalVLMJudge:
    """Compares P(yes) with P(no) for the first reply token. It generates no text, so it is deterministic."""

    model: str
    """A Hugging Face model id or a local directory."""

    @property
    def name(self) -> str:
        """Includes a digest for a directory, so that cached answers and results do not outlive its weights."""
        directory = Path(self.model).absolute()
        return f"local:{self.model}" + (f" digest={hash_model_directory(directory)}" if directory.is_dir() else "")

    def answer(self, inquiry: Inquiry) -> list[Answer]:
        if not inquiry.items:
            return []
        require_extra("neural", "torch", "transformers")
        classifier = load_once(_load_classifier, self.model)
        prompts = [_format_prompt(inquiry.context, item.question) for item in inquiry.items]
        try:
            probabilities = classifier.compute_probabilities(make_frame_grid(inquiry.frames), prompts)
        except Exception as error:  # out of memory, prompt too long, or input unsupported by the template or model
            raise UnmeasurableError(f"the judge {self.name} failed ({summarize_error(error)})") from error
        return [_make_answer(item, yes, no) for item, (yes, no) in zip(inquiry.items, probabilities, strict=True)]


@cache
def hash_model_directory(directory: Path) -> str:
    """Return a digest of the model's files. It is computed once per process, as the model is loaded once."""
    files = sorted(path for path in directory.iterdir() if path.suffix in MODEL_FILE_SUFFIXES and path.is_file())
    return compute_fingerprint([(file.name, hash_file(file)) for file in files])


def _format_prompt(context: str, question: str) -> str:
    """Format the prompt with `question` last, so that all prompts of an inquiry share a prefix."""
    return f"These are frames of one video, numbered in order. {context}\n{question}\nAnswer yes or no."


def _make_answer(item: Item, yes_probability: float, no_probability: float) -> Answer:
    if not yes_probability + no_probability >= MIN_YES_NO_PROBABILITY or yes_probability == no_probability:
        raise UnmeasurableError(f"the judge answered neither yes nor no to the item {item.id!r}")
    return item.make_answer(
        yes_probability > no_probability, reason=f"yes {yes_probability:.2f}, no {no_probability:.2f}"
    )


class YesNoClassifier:
    """A vision-language model and its processor, used to score "yes" and "no" as the next token."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        self._device = select_device()
        # With image splitting, SmolVLM upscales the image and encodes up to 17 tiles.
        self.processor = AutoProcessor.from_pretrained(name, do_image_splitting=False, trust_remote_code=False)
        dtype = "float32" if self._device == "cpu" else "auto"  # most CPUs are far slower at half precision
        self.model, loading_info = AutoModelForImageTextToText.from_pretrained(
            name, dtype=dtype, trust_remote_code=False, output_loading_info=True
        )
        if missing := loading_info["missing_keys"]:  # transformers would initialize these tensors randomly
            raise ValueError(f"the checkpoint is missing {len(missing)} tensors, such as {min(missing)}")
        self.model.to(self._device)
        self._answer_token_ids = [self._find_token_ids(word) for word in ("yes", "no")]

    def compute_probabilities(self, image: np.ndarray, prompts: list[str]) -> list[list[float]]:
        """Return [P(yes), P(no)] for each prompt about the (height, width, 3) uint8 RGB `image`.

        The common prefix, which includes the image and dominates the cost, is evaluated once and its KV cache reused.
        """
        inputs = [self.encode_inputs(image, prompt) for prompt in prompts]
        tokens = [encoded["input_ids"] for encoded in inputs]
        prefix_length = _count_common_prefix_tokens([row[0].tolist() for row in tokens])
        prefix_inputs = {
            name: value[:, :prefix_length] for name, value in inputs[0].items() if value.shape == tokens[0].shape
        }
        with isolate_inference(self._device):
            kv_cache = self.model(**{**inputs[0], **prefix_inputs}, use_cache=True, logits_to_keep=1).cache
            return [self._score_suffix(row[:, prefix_length:], kv_cache) for row in tokens]

    def encode_inputs(self, image: np.ndarray, prompt: str) -> Any:
        content = [{"type": "image", "image": image}, {"type": "text", "text": prompt}]
        inputs = self.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        return inputs.to(self._device, dtype=self.model.dtype)

    def _score_suffix(self, suffix_ids: Any, kv_cache: Any) -> list[float]:
        logits = self.model(input_ids=suffix_ids, cache=copy.deepcopy(kv_cache), logits_to_keep=1).logits
        probabilities = logits[0, -1].float().softmax(0)
        return [probabilities[token_ids].sum().item() for token_ids in self._answer_token_ids]

    def _find_token_ids(self, word: str) -> list[int]:
        variants = [space + variant for space in ("", " ") for variant in (word, word.title(), word.upper())]
        tokenizer = self.processor.tokenizer
        encodings = tokenizer(variants, add_special_tokens=False)["input_ids"]
        return sorted({tokens[0] for tokens in encodings if len(tokens) == 1} - {tokenizer.unk_token_id})


def _count_common_prefix_tokens(rows: list[list[int]]) -> int:
    """Return the length of the common prefix of `rows`, capped so that every row keeps at least one token."""
    is_common = [len(set(column)) == 1 for column in zip(*rows, strict=False)]
    return [*is_common[:-1], False].index(False)


def _load_classifier(model: str) -> YesNoClassifier:
    try:
        with isolate_loading():
            return YesNoClassifier(str(Path(model).expanduser()) if model.startswith("~") else model)
    except Exception as error:  # an unknown id, a failed download or a corrupt file can raise any exception type
        raise UnmeasurableError(f"the judge local:{model} could not be loaded ({summarize_error(error)})") from error
