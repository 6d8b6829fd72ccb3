"""Tells what a device's name means, without loading torch where that can be helped."""

import logging
import sys
from pathlib import Path

from ringtrue.onnx_runtime import has_cuda

logger = logging.getLogger(__name__)

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/nvmap", "/dev/kfd", "/dev/dxg")  # NVIDIA, Jetson, AMD, WSL


def means_cpu(device: str) -> bool:
    if device != "auto":
        return device == "cpu"
    if sys.platform != "win32" and not any(Path(each).exists() for each in _GPU_DRIVERS):
        return True
    import torch

    return not torch.cuda.is_available()


def choose_gpu(device: str) -> int | None:
    """Return the number of the CUDA device that a graph should run on, or None for the CPU."""
    if means_cpu(device):
        return None
    kind, _, number = device.partition(":")
    if has_cuda() and kind in ("auto", "cuda") and (number or "0").isdecimal():
        return int(number or 0)
    logger.warning(
        "warning: the ONNX model runs on the CPU, since ONNX Runtime cannot use the device '%s'. "
        "For CUDA, install onnxruntime-gpu in place of onnxruntime.",
        device,
    )
    return None
