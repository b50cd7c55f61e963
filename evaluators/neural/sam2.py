"""Subject mask tracking with SAM 2, streamed frame by frame through transformers."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from wmenv.cases import Subject
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.neural.runtime import (
    isolate_inference,
    isolate_loading,
    load_once,
    require_extra,
    select_device,
    summarize_error,
)
from wmenv.evaluators.neural.weights import get_weights_directory, make_hub_weights
from wmenv.evaluators.perception.frame_pyramid import FramePyramid
from wmenv.evaluators.perception.subject import MaskTracker
from wmenv.evaluators.perception.subject.frame_motion import FrameMotion
from wmenv.evaluators.perception.subject.initial_mask import build_initial_mask
from wmenv.evaluators.perception.subject.roi import compute_bounding_box

MODEL_NAME = "sam2.1-hiera-tiny"
MODEL_FILES = [
    make_hub_weights(f"facebook/{MODEL_NAME}", file, f"{MODEL_NAME}/{file}")
    for file in (
        "config.json",
        "preprocessor_config.json",
        "video_preprocessor_config.json",
        "processor_config.json",
        "model.safetensors",
    )
]
MEMORY_FRAME_COUNT = 16  # SAM 2 attends to the first frame and at most this many recent frames.


class Sam2Tracker(MaskTracker):
    name = MODEL_NAME

    def __init__(self) -> None:
        self._model, self._processor, self._device = load_once(_load_model, get_weights_directory())
        self._session = self._processor.init_video_session(inference_device=self._device)
        self._frame_index = 0

    def initialize_mask(self, pyramid: FramePyramid, subject: Subject) -> np.ndarray:
        mask = build_initial_mask(subject, pyramid)
        prompt = (
            {"input_masks": mask > 0}
            if subject.box is None
            else {"input_boxes": [[compute_bounding_box(mask).tolist()]]}
        )
        self._processor.add_inputs_to_inference_session(self._session, 0, 1, original_size=mask.shape, **prompt)
        return self.propagate_mask(pyramid, None)

    def propagate_mask(self, pyramid: FramePyramid, frame_motion: FrameMotion | None) -> np.ndarray:
        with isolate_inference(self._device):
            image = np.ascontiguousarray(pyramid.native[pyramid.crop])
            pixels = self._processor(images=image, device=self._device, return_tensors="pt").pixel_values[0]
            logits = (
                self._model(self._session, frame_idx=self._frame_index, frame=pixels).pred_masks[0, 0].cpu().numpy()
            )
        # Release the session's state, which would otherwise grow by 12 MB per frame.
        self._session.processed_frames[self._frame_index] = None
        self._session.output_dict_per_obj[0]["non_cond_frame_outputs"].pop(self._frame_index - MEMORY_FRAME_COUNT, None)
        self._frame_index += 1
        return (cv2.resize(logits, pyramid.gray.shape[::-1]) > 0).astype(np.float32)


def _load_model(weights_directory: Path | None) -> tuple[Any, Any, str]:
    """Return the model, its processor and the device."""
    require_extra("neural", "torch", "transformers")
    (directory,) = {file.resolve_path(weights_directory).parent for file in MODEL_FILES}
    try:
        with isolate_loading():
            from transformers import Sam2VideoModel, Sam2VideoProcessor

            device = select_device()
            return (
                Sam2VideoModel.from_pretrained(directory).to(device),
                Sam2VideoProcessor.from_pretrained(directory),
                device,
            )
    except Exception as error:  # a corrupt file or an incompatible library can raise almost any exception
        raise UnmeasurableError(
            f"{MODEL_NAME} could not be loaded ({summarize_error(error)}): "
            "replace its files, or reinstall the neural extra"
        ) from error
