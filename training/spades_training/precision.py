"""The number format in which a network's products are computed. Its weights stay float32."""

from typing import Literal, TypeAlias

import torch

Precision: TypeAlias = Literal["auto", "float32", "bfloat16"]


def compute_dtype(precision: Precision, device: str = "cpu") -> torch.dtype:
    """`auto` is bfloat16 only where the hardware has it: emulated, it is far slower than float32."""
    if precision != "auto":
        return getattr(torch, precision)
    if device == "cpu":
        native = torch.cpu._is_avx512_bf16_supported()
    else:
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def autocast(dtype: torch.dtype, device: str = "cpu") -> torch.autocast:
    """A context in which float32 layers compute in `dtype`."""
    return torch.autocast(torch.device(device).type, torch.bfloat16, enabled=dtype == torch.bfloat16)
