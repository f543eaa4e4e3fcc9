"""AdamW through torch's functional form. Its classes import the compiler, which takes a second."""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


class AdamW:
    """Biases do not decay. Every tensor is on the device, so a CUDA graph can replay a step."""

    def __init__(self, network: nn.Module, rate: Tensor, decay: float) -> None:
        self._rate = rate
        self._groups = []
        for is_bias in [False, True]:
            named = network.named_parameters()
            weights: list[Tensor] = [x for name, x in named if ("bias" in name) == is_bias]
            means = [torch.zeros_like(x) for x in weights]
            squares = [torch.zeros_like(x) for x in weights]
            steps = [torch.zeros((), device=rate.device) for _ in weights]
            self._groups.append((weights, means, squares, steps, 0.0 if is_bias else decay))

    @torch.no_grad()
    def step(self) -> None:
        for weights, means, squares, steps, decay in self._groups:
            adamw(
                weights,
                [x.grad for x in weights if x.grad is not None],
                means,
                squares,
                [],
                steps,
                fused=True,
                capturable=self._rate.is_cuda,
                amsgrad=False,
                beta1=0.9,
                beta2=0.99,
                lr=self._rate,
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )
