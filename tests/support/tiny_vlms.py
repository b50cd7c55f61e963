"""Tiny random-weight vision-language models of three families, saved as local model directories."""

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers

VOCABULARY = ["<unk>", "<s>", "<pad>", "yes", "no", "Is", "it", "the", "same", "candle", "shorter", "?", "Answer", "or"]
TEXT_CONFIG = {
    "vocab_size": 32,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.2,  # large enough for the image and the order of the words to matter
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
}
VISION_CONFIG = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
PATCH_CONFIG = {"image_size": 32, "patch_size": 8}


def make_chat_template(image):
    parts = "{% for part in messages[0].content %}{{ part.text if part.type == 'text' else 'IMAGE' }} {% endfor %}"
    return parts.replace("IMAGE", image) + "Answer"


def make_tokenizer(**special_tokens):
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(VOCABULARY)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    standard_tokens = {"unk_token": "<unk>", "bos_token": "<s>", "pad_token": "<pad>", "add_bos_token": True}
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, extra_special_tokens=special_tokens, **standard_tokens
    )


def build_llava():
    """Build a LLaVA processor and config. The tokenizer, not the template, adds the BOS token."""
    tokenizer = make_tokenizer(image_token="<image>")
    image_processor = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    processor = hf.LlavaProcessor(
        image_processor, tokenizer, 8, "default", make_chat_template("<image>"), num_additional_image_tokens=1
    )
    vision, text = hf.CLIPVisionConfig(**VISION_CONFIG, **PATCH_CONFIG), hf.LlamaConfig(**TEXT_CONFIG)
    return processor, hf.LlavaConfig(
        vision_config=vision, text_config=text, image_token_index=tokenizer.image_token_id, vision_feature_layer=-1
    )


def build_gemma():
    """Build a Gemma 3 processor and config, with bidirectional image attention and a sliding window."""
    tokenizer = make_tokenizer(image_token="<image>", boi_token="<boi>", eoi_token="<eoi>")
    image_processor = hf.Gemma3ImageProcessor(size={"height": 32, "width": 32})
    processor = hf.Gemma3Processor(
        image_processor, tokenizer, chat_template="<s>" + make_chat_template("<boi>"), image_seq_length=4
    )
    text = TEXT_CONFIG | {"head_dim": 16, "sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
    config = hf.Gemma3Config(
        text_config=text,
        vision_config=VISION_CONFIG | PATCH_CONFIG,
        mm_tokens_per_image=4,
        image_token_index=tokenizer.image_token_id,
    )
    return processor, config


def build_qwen():
    """Build a Qwen2.5-VL processor and config. Its 3D image positions shift the positions of later text tokens."""
    tokenizer = make_tokenizer(image_token="<image>", video_token="<video>", start_token="<start>")
    image_processor = hf.Qwen2VLImageProcessor(size={"shortest_edge": 84 * 84, "longest_edge": 168 * 168})
    processor = hf.Qwen2_5_VLProcessor(
        image_processor, tokenizer, hf.Qwen2VLVideoProcessor(), make_chat_template("<start><image>")
    )
    config = hf.Qwen2_5_VLConfig(
        text_config=TEXT_CONFIG
        | {"rope_parameters": {"rope_type": "default", "rope_theta": 1e2, "mrope_section": [2, 3, 3]}},
        vision_config={"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32},
        image_token_id=tokenizer.image_token_id,
        vision_start_token_id=tokenizer.start_token_id,
    )
    return processor, config


def save_model(build_family, directory, dtype=torch.float32, omitted_tensors=None):
    """Save a model to `directory`, omitting the tensors whose names contain `omitted_tensors`."""
    processor, config = build_family()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = hf.AutoModelForImageTextToText.from_config(config).to(dtype)
    state_dict = {
        name: tensor
        for name, tensor in model.state_dict().items()
        if not omitted_tensors or omitted_tensors not in name
    }
    model.save_pretrained(directory, state_dict=state_dict)
    processor.save_pretrained(directory)
    return str(directory)
