"""Each diffusers pipeline, with its real classes and compression, but tiny and with random weights."""

import diffusers as d
import tokenizers
import transformers as t

HIDDEN_SIZE = 16


def build_tokenizer():
    alphabet = ["<pad>", "</s>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    bytewise = tokenizers.Tokenizer(tokenizers.models.BPE({letter: n for n, letter in enumerate(alphabet)}, []))
    bytewise.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel()
    chat = "{% for message in messages %}{{ message['content'] }}{% endfor %}"
    return t.PreTrainedTokenizerFast(tokenizer_object=bytewise, pad_token="<pad>", eos_token="</s>", chat_template=chat)


def build_t5(model=t.T5EncoderModel):
    return model(model.config_class(vocab_size=400, d_model=HIDDEN_SIZE, d_kv=8, d_ff=16, num_layers=1, num_heads=2))


def build_language_config(**overrides):
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    return {
        "vocab_size": 400,
        "hidden_size": HIDDEN_SIZE,
        "intermediate_size": 16,
        "num_hidden_layers": 2,
        **heads,
        **overrides,
    }


def build_qwen_config():
    rope = {"rope_type": "default", "mrope_section": [1, 1, 2], "rope_theta": 1e4}
    return build_language_config(rope_parameters=rope, bos_token_id=None, eos_token_id=1)


def build_wan_vae(**overrides):
    statistics = {"latents_mean": [0.0] * 4, "latents_std": [1.0] * 4}
    return d.AutoencoderKLWan(base_dim=4, z_dim=4, dim_mult=[1, 1, 1, 1], num_res_blocks=1, **statistics, **overrides)


def build_unipc():
    return d.UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True)


def build_wan():
    vae = build_wan_vae(in_channels=12, out_channels=12, is_residual=True, patch_size=2, scale_factor_spatial=16)
    transformer = d.WanTransformer3DModel(
        num_attention_heads=2, attention_head_dim=12, in_channels=4, out_channels=4, text_dim=HIDDEN_SIZE, ffn_dim=16,
        num_layers=1,
    )  # fmt: skip
    return d.WanImageToVideoPipeline(
        build_tokenizer(),
        build_t5(t.UMT5EncoderModel),
        vae,
        build_unipc(),
        transformer=transformer,
        expand_timesteps=True,
    )


def build_cogvideox():
    vae = d.AutoencoderKLCogVideoX(
        block_out_channels=(8, 8, 8, 8), latent_channels=4, layers_per_block=1, norm_num_groups=2
    )
    transformer = d.CogVideoXTransformer3DModel(
        num_attention_heads=2, attention_head_dim=16, in_channels=8, out_channels=4, time_embed_dim=8,
        text_embed_dim=HIDDEN_SIZE, num_layers=1, sample_width=12, sample_height=8,
        use_rotary_positional_embeddings=True, use_learned_positional_embeddings=True,
    )  # fmt: skip
    return d.CogVideoXImageToVideoPipeline(build_tokenizer(), build_t5(), vae, transformer, d.CogVideoXDDIMScheduler())


def build_cosmos():
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": HIDDEN_SIZE}
    encoder = t.Qwen2_5_VLForConditionalGeneration(
        t.Qwen2_5_VLConfig(text_config=build_qwen_config(), vision_config=vision)
    )
    transformer = d.CosmosTransformer3DModel(
        in_channels=5, out_channels=4, num_attention_heads=2, attention_head_dim=16, num_layers=1,
        text_embed_dim=2 * HIDDEN_SIZE, adaln_lora_dim=4, max_size=(32, 240, 240), extra_pos_embed_type=None,
    )  # fmt: skip
    pipeline = d.Cosmos2_5_PredictBasePipeline(
        encoder, build_tokenizer(), transformer, build_wan_vae(), build_unipc(), encoder
    )
    pipeline.register_modules(safety_checker=None)  # as in the real checkpoint, it is created when the pipeline loads
    return pipeline


def build_hunyuan():
    vae = d.AutoencoderKLHunyuanVideo15(latent_channels=4, block_out_channels=(8, 8, 8, 8, 8), layers_per_block=1)
    transformer = d.HunyuanVideo15Transformer3DModel(
        in_channels=9, out_channels=4, num_attention_heads=2, attention_head_dim=8, num_layers=1, num_refiner_layers=1,
        text_embed_dim=HIDDEN_SIZE, text_embed_2_dim=HIDDEN_SIZE, image_embed_dim=HIDDEN_SIZE,
        rope_axes_dim=(2, 2, 4), target_size=80,
    )  # fmt: skip
    vision_config = t.SiglipVisionConfig(
        hidden_size=HIDDEN_SIZE, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=32
    )
    return d.HunyuanVideo15ImageToVideoPipeline(
        t.Qwen2_5_VLTextModel(t.Qwen2_5_VLTextConfig(**build_qwen_config())), build_tokenizer(), transformer, vae,
        d.FlowMatchEulerDiscreteScheduler(), build_t5(), t.ByT5Tokenizer(), d.ClassifierFreeGuidance(6.0),
        t.SiglipVisionModel(vision_config), t.SiglipImageProcessor(size={"height": 32, "width": 32}),
    )  # fmt: skip


def build_sana():
    vae = d.AutoencoderKLLTX2Video(
        latent_channels=4, block_out_channels=(8, 16, 32, 64), decoder_block_out_channels=(16, 32, 64),
        layers_per_block=(1,) * 5, decoder_layers_per_block=(1,) * 4, spatial_compression_ratio=32,
        temporal_compression_ratio=8,
    )  # fmt: skip
    transformer = d.SanaWMTransformer3DModel(
        in_channels=4, num_layers=2, hidden_size=64, num_attention_heads=2, softmax_every_n=2, linear_head_dim=32,
        chunk_plucker_post_attn_blocks=2, caption_channels=HIDDEN_SIZE,
    )  # fmt: skip
    for weight in transformer.parameters():  # the camera layers are zero-initialized, which would mask the camera input
        weight.data.normal_(std=0.1)
    encoder = t.Gemma2Model(t.Gemma2Config(**build_language_config(head_dim=8)))
    return d.SanaWMPipeline(build_tokenizer(), encoder, vae, transformer, d.FlowMatchEulerDiscreteScheduler())
