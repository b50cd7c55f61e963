"""Runs a wmenv command on two Ray nodes and kills one during the run. test_ray_executor.py provides the namespaces.

Only the driver can see the input and output directories, which simulates nodes without a shared file system.
"""

import fcntl
import os
import shlex
import socket
import struct
import subprocess
import sys
from pathlib import Path

from ray.cluster_utils import Cluster

from support.processes import wait_until

SET_INTERFACE_FLAGS, UP = 0x8914, 1

inputs, private, out, *arguments = sys.argv[1:]
fcntl.ioctl(socket.socket(), SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", UP))

cluster, resources = Cluster(), {"num_cpus": 1, "num_gpus": 1, "object_store_memory": 80 * 2**20}
os.environ["SLIDE_NODE"] = "head"
cluster.add_node(include_dashboard=False, **resources)
os.environ["SLIDE_NODE"] = "worker"
worker_node = cluster.add_node(**resources)

command = shlex.join([sys.executable, "-m", "wmenv", *arguments, "--out", f"{private}/run", "--ray", cluster.address])
script = f"mount -t tmpfs none {private} && cp -r {inputs}/. {private} && {command} && cp -r {private}/run {out}"
driver = subprocess.Popen(["unshare", "-m", "sh", "-c", script])
trace = Path(os.environ["SLIDE_TRACE"])
wait_until(lambda: driver.poll() is not None or (trace.exists() and trace.read_text().count("worker") >= 2), 240)
cluster.remove_node(worker_node, allow_graceful=False)
os._exit(driver.wait())
