"""The device of this process, and mixed precision on it."""

import os

import torch


def choose_device() -> torch.device:
    """The GPU that torchrun's LOCAL_RANK names, or the CPU."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    torch.cuda.set_device(device)
    return device


def compute_dtype(device: torch.device) -> torch.dtype:
    if device.type != "cuda":
        return torch.float32
    # Cards before Ampere only emulate bf16, slowly.
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def autocast(device: torch.device) -> torch.autocast:
    """For the forward pass and the loss."""
    return torch.autocast(device.type, compute_dtype(device), enabled=device.type == "cuda")


def grad_scaler(device: torch.device) -> torch.amp.GradScaler:
    """Keeps small gradients from vanishing in fp16. With any other type, its calls pass straight through."""
    return torch.amp.GradScaler(device.type, enabled=compute_dtype(device) == torch.float16)
