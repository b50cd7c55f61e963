"""The published models and the verification status of each adapter. docs/reference/models.md describes their setup."""

from typing import NamedTuple

RANDOM_WEIGHTS = "run with random weights"
SOURCE_ONLY = "checked against its source only"


class PublishedModel(NamedTuple):
    adapter: str
    """An import reference relative to `wmenv.worlds.adapters`."""
    description: str
    status: str
    gpu_memory: str
    """As stated by the model's authors; not measured."""
    setup: str


UNKNOWN, DIFFUSERS, CHECKOUT = "not stated", "diffusers", "checkout"

PUBLISHED = {
    "cosmos-predict-2.5": PublishedModel(
        "diffusers_pipelines:Cosmos", "Text", RANDOM_WEIGHTS, "about 33 GB", "diffusers, guardrail"
    ),
    "hunyuanvideo-1.5": PublishedModel(
        "diffusers_pipelines:Hunyuan", "Text", RANDOM_WEIGHTS, "14 GB or more", DIFFUSERS
    ),
    "wan-2.2": PublishedModel("diffusers_pipelines:Wan", "Text", RANDOM_WEIGHTS, "24 GB", DIFFUSERS),
    "cogvideox-i2v": PublishedModel("diffusers_pipelines:CogVideoX", "Text", RANDOM_WEIGHTS, "5 to 26 GB", DIFFUSERS),
    "yume-1.5": PublishedModel("yume:Yume", "Text, by chunks", SOURCE_ONLY, "16 GB or more", CHECKOUT),
    "matrix-game-2.0": PublishedModel("matrix_game:MatrixGame", "Keys, by chunks", SOURCE_ONLY, "24 GB", "fastvideo"),
    "hy-world-1.5": PublishedModel("hy_world:HYWorld", "Keys or camera", SOURCE_ONLY, "72 GB", "checkout, torchrun"),
    "cameractrl": PublishedModel("cami2v:CameraCtrl", "Camera", SOURCE_ONLY, "12 GB", CHECKOUT),
    "motionctrl": PublishedModel("cami2v:MotionCtrl", "Camera", SOURCE_ONLY, "12 GB", CHECKOUT),
    "cami2v": PublishedModel("cami2v:CamI2V", "Camera", SOURCE_ONLY, "over 12 GB", CHECKOUT),
    "realcam-i2v": PublishedModel("cami2v:RealCam", "Camera", SOURCE_ONLY, UNKNOWN, CHECKOUT),
    "videox-fun-wan": PublishedModel("videox_fun:VideoXFun", "Camera", SOURCE_ONLY, UNKNOWN, CHECKOUT),
    "ac3d": PublishedModel("ac3d:AC3D", "Camera, no first frame", SOURCE_ONLY, UNKNOWN, CHECKOUT),
    "astra": PublishedModel("astra:Astra", "Camera", SOURCE_ONLY, "24 GB", CHECKOUT),
    "voyager": PublishedModel("voyager:Voyager", "Camera", SOURCE_ONLY, "60 GB", CHECKOUT),
    "lingbot-world": PublishedModel("lingbot:LingBot", "Camera", SOURCE_ONLY, UNKNOWN, CHECKOUT),
    "sana-wm": PublishedModel("diffusers_pipelines:SanaWM", "Camera", RANDOM_WEIGHTS, UNKNOWN, DIFFUSERS),
}
