"""Where training runs: a GPU if there is one that works, and in as many processes as `torchrun` has started."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from lanekeep.errors import one_line

NVIDIA_GPUS = Path("/proc/driver/nvidia/gpus")
log = logging.getLogger(__name__)


def choose_device() -> torch.device:
    cause = "it was built without CUDA" if torch.version.cuda is None else "it finds no usable driver"
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
        try:  # a card that is newer than this torch is "available", and fails at its first kernel
            torch.ones(1, device=device).add(1).item()
        except RuntimeError as error:
            cause = one_line(error).partition(" CUDA kernel errors")[0]
        else:
            torch.cuda.set_device(device)
            return device
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not hidden and (torch.cuda.is_available() or any(NVIDIA_GPUS.glob("*"))):
        log.warning(
            "this machine has an NVIDIA GPU that torch %s cannot use (%s), so the CPU trains; "
            "pytorch.org/get-started names the build for it",
            torch.__version__,
            cause,
        )
    return torch.device("cpu")


class Team:
    """The processes that share each batch. The first one writes the files."""

    def __init__(self) -> None:
        self.device, joined = choose_device(), distributed.is_available() and distributed.is_initialized()
        self.rank, self.size = (distributed.get_rank(), distributed.get_world_size()) if joined else (0, 1)

    def add_up(self, tensors: list[torch.Tensor]) -> None:
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, part in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(part.view(tensor.shape))

    def from_first(self, value: Any) -> Any:
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, device=torch.device("cpu"))
        return values[0]


@contextmanager
def team() -> Iterator[Team]:
    several = int(os.environ.get("WORLD_SIZE", 1)) > 1 and "MASTER_ADDR" in os.environ
    if several:  # gloo takes CPUs and GPUs alike, and this network's gradients are too few to need NCCL
        distributed.init_process_group("gloo")
    threads = torch.get_num_threads()
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(threads - 1, 1))  # one core augments the next batch
    try:
        yield Team()
    finally:
        torch.set_num_threads(threads)
        if several:
            distributed.destroy_process_group()
