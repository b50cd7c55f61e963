"""Writers of (N, 4, 4) camera-to-world poses in other tools' formats. Each returns the path to read."""

import json
import struct

import numpy as np
from scipy.spatial.transform import Rotation

from wmenv.camera_files import write_camera
from wmenv.geometry import compose_poses

OPENGL_SIGNS = [1, -1, -1, 1]


def sample_poses(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 25)
    return compose_poses(rng.normal(0, 10 ** rng.uniform(-2, 2), (count, 3)), rng.normal(0, 1, (count, 3)))


def to_quaternions(poses):
    return Rotation.from_matrix(poses[:, :3, :3]).as_quat()


def save_rows(path, rows):
    np.savetxt(path, rows, "%.12g")
    return path


def save_json(path, document):
    path.write_text(json.dumps(document, sort_keys=True))
    return path


def save_arrays(directory, **arrays):
    np.savez(directory / "poses.npz", **arrays)
    return directory / "poses.npz"


def write_realestate10k(directory, poses):
    write_camera(directory / "camera.txt", poses)
    return directory / "camera.txt"


def write_tum(directory, poses):
    return save_rows(directory / "a.txt", np.c_[np.arange(len(poses)) / 30, poses[:, :3, 3], to_quaternions(poses)])


def write_named_columns(directory, poses):
    rows = np.c_[np.roll(to_quaternions(poses), 1, axis=1), poses[:, :3, 3], np.arange(len(poses))]
    np.savetxt(directory / "a.csv", rows, delimiter=",", header="qw,qx,qy,qz,x,y,z,frame", comments="")
    return directory / "a.csv"


def write_npy(directory, poses):
    np.save(directory / "a.npy", poses[None, :, :3])
    return directory / "a.npy"


def write_worldplay(directory, poses):
    entries = {str(index): {"extrinsic": pose.tolist(), "K": np.eye(3).tolist()} for index, pose in enumerate(poses)}
    return save_json(directory / "a.json", entries)


def write_recammaster(directory, poses):
    def format_pose(pose):
        right, down, forward, position = np.array([pose[2], pose[0], -pose[1], pose[3]]).T
        return "".join(f"[{' '.join(map(str, row))}] " for row in (forward, right, -down, position))

    entries = [{"cam01": format_pose(np.eye(4)), "cam02": format_pose(pose)} for pose in poses]
    return f"{save_json(directory / 'a.json', {f'frame{index}': entry for index, entry in enumerate(entries)})}:cam02"


def write_nerf_dataset(directory, poses):
    frames = [
        {"file_path": f"images/{index}.png", "transform_matrix": (pose * OPENGL_SIGNS).tolist()}
        for index, pose in enumerate(poses)
    ]
    return save_json(directory / "transforms.json", {"frames": frames[::-1]}).parent


def write_nerfstudio_path(directory, poses):
    cameras = [{"camera_to_world": (pose * OPENGL_SIGNS).ravel().tolist(), "fov": 50} for pose in poses]
    return save_json(directory / "a.json", {"camera_path": cameras})


def write_colmap_binary(directory, poses, model_id=1, parameters=(32, 32, 32, 24)):
    (model := directory / "sparse/0").mkdir(parents=True)
    content = struct.pack("<Q", len(poses))
    for index, matrix in reversed(list(enumerate(np.linalg.inv(poses)))):
        content += struct.pack("<I7dI", index + 1, *np.roll(to_quaternions(matrix[None]), 1)[0], *matrix[:3, 3], 7)
        content += f"frame {index}.png\0".encode() + struct.pack("<Q", index % 3) + bytes(24 * (index % 3))
    (model / "images.bin").write_bytes(content)
    camera = struct.pack(f"<IIQQ{len(parameters)}d", 0, model_id, 64, 48, *parameters)
    (model / "cameras.bin").write_bytes(struct.pack("<Q", 2) + camera + b"\7" + camera[1:])
    return model / "images.bin"


def write_colmap_text(directory, poses, name="frame {}.png"):
    lines = ["# Image list"]
    for index, matrix in enumerate(np.linalg.inv(poses)):
        values = *np.roll(to_quaternions(matrix[None]), 1)[0], *matrix[:3, 3]
        lines += [f"{index + 1} {' '.join(map(str, values))} 7 {name.format(index)}", "1.5 2.5 -1 " * (index % 5)]
    (directory / "images.txt").write_text("\n".join(lines))
    return directory / "images.txt"


def write_seven_scenes(directory, poses):
    for index, pose in enumerate(poses):
        np.savetxt(directory / f"frame-{index:06}.pose.txt", pose, delimiter="\t")
    return directory


WRITERS = {
    "RealEstate10K": write_realestate10k,
    "TUM": write_tum,
    "KITTI": lambda directory, poses: save_rows(directory / "a.txt", poses[:, :3].reshape(-1, 12)),
    "16 columns": lambda directory, poses: save_rows(directory / "a.txt", poses.reshape(-1, 16)),
    "column-major": lambda directory, poses: save_rows(directory / "a.txt", poses.swapaxes(1, 2).reshape(-1, 16)),
    "stacked 4x4": lambda directory, poses: save_rows(directory / "a.txt", poses.reshape(-1, 4)),
    "stacked 3x4": lambda directory, poses: save_rows(directory / "a.txt", poses[:, :3].reshape(-1, 4)),
    "named columns": write_named_columns,
    "npy": write_npy,
    "ViPE": lambda directory, poses: save_arrays(directory, data=poses, inds=np.arange(len(poses))),
    "VGGT": lambda directory, poses: save_arrays(directory, extrinsic=np.linalg.inv(poses)[:, :3], pose_enc_list=None),
    "MegaSaM": lambda directory, poses: save_arrays(directory, cam_c2w=poses, intrinsic=np.eye(3)),
    "w2c key": lambda directory, poses: save_arrays(directory, w2cs=np.linalg.inv(poses)),
    "HY-WorldPlay": write_worldplay,
    "MotionCtrl": lambda directory, poses: save_json(
        directory / "a.json", np.linalg.inv(poses)[:, :3].reshape(-1, 12).tolist()
    ),
    "ReCamMaster": write_recammaster,
    "NeRF dataset": write_nerf_dataset,
    "nerfstudio path": write_nerfstudio_path,
    "COLMAP binary": write_colmap_binary,
    "COLMAP text": write_colmap_text,
    "7-Scenes": write_seven_scenes,
}
