"""Removes near-duplicate first frames and selects a diverse subset."""

from collections.abc import Collection, Sequence

import cv2
import numpy as np

from wmenv.curation.frame_statistics import compute_edge_map

# Two first frames are duplicates if the correlation of their edge maps exceeds this.
DUPLICATE_CORRELATION = 0.7
# Rows cropped from each side of a 72-row thumbnail, to match slightly cropped copies.
CROP_MARGINS = (0, 2, 4, 6)
DESCRIPTOR_SIZE = 32, 18


def find_duplicates(thumbnails: Sequence[np.ndarray], required: Collection[int] = ()) -> dict[int, int]:
    """Map each duplicate's index to its original's. The earlier thumbnail is kept, as are all `required` ones."""
    descriptors = np.array(
        [[_compute_edge_descriptor(thumbnail, rows) for rows in CROP_MARGINS] for thumbnail in thumbnails]
    )
    kept, duplicates = sorted(required), {}
    for index in sorted(set(range(len(descriptors))) - set(required)):
        similarity = np.maximum(
            (descriptors @ descriptors[index, 0]).max(axis=1), (descriptors[:, 0] @ descriptors[index].T).max(axis=1)
        )[kept]
        if kept and similarity.max() > DUPLICATE_CORRELATION:
            duplicates[index] = kept[similarity.argmax()]
        else:
            kept.append(index)
    return duplicates


def select_diverse(
    thumbnails: Sequence[np.ndarray], tags: Sequence[Collection[str]], count: int, required: Collection[int] = ()
) -> list[int]:
    """Select `count` indices by farthest-point sampling on color, layout and `tags`, starting with `required`."""
    vocabulary = sorted({tag for item_tags in tags for tag in item_tags})
    features = np.array(
        [
            np.concatenate(
                [
                    _compute_color_descriptor(thumbnail),
                    _compute_layout_descriptor(thumbnail) / 2,
                    _to_unit_vector(np.isin(vocabulary, list(item_tags))),
                ]
            )
            for thumbnail, item_tags in zip(thumbnails, tags, strict=True)
        ]
    )
    selected: list[int] = []
    distances, pending = np.full(len(features), np.inf), sorted(required, reverse=True)
    while pending or len(selected) < min(count, len(features)):
        selected.append(pending.pop() if pending else int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(features - features[selected[-1]], axis=1))
        distances[selected[-1]] = -1
    return sorted(selected)


def _compute_edge_descriptor(thumbnail: np.ndarray, rows: int) -> np.ndarray:
    height, width = thumbnail.shape[:2]
    columns = round(rows * width / height)
    return _to_unit_vector(
        compute_edge_map(_resize_to_gray(thumbnail[rows : height - rows, columns : width - columns], DESCRIPTOR_SIZE))
    )


def _compute_color_descriptor(thumbnail: np.ndarray) -> np.ndarray:
    return _to_unit_vector(np.sqrt(cv2.calcHist([thumbnail], [0, 1, 2], None, [4, 4, 4], [0, 256] * 3)))


def _compute_layout_descriptor(thumbnail: np.ndarray) -> np.ndarray:
    gray = _resize_to_gray(thumbnail, (8, 6))
    return _to_unit_vector(gray - gray.mean())


def _resize_to_gray(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)


def _to_unit_vector(values: np.ndarray) -> np.ndarray:
    flat = values.astype(np.float32).ravel()
    return flat / max(float(np.linalg.norm(flat)), 1e-6)
