"""AdamW through torch's functional form. Its classes import the compiler, which takes a second."""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


class AdamW:
    """Biases do not decay. Every tensor is on the device, so a CUDA graph can replay a step."""

    def __init__(self, network: nn.Module, rate: Tensor, decay: float) -> None:
        self._network, self._rate, self._groups = network, rate, []
        for is_bias, own_decay in [(False, decay), (True, 0.0)]:
            own: list[Tensor] = [
                x for name, x in network.named_parameters() if ("bias" in name) == is_bias
            ]
            means, squares = ([torch.zeros_like(x) for x in own] for _ in range(2))
            steps = [torch.zeros((), device=rate.device) for _ in own]
            self._groups.append((own, means, squares, steps, own_decay))

    @torch.no_grad()
    def step(self) -> None:
        for own, means, squares, steps, decay in self._groups:
            adamw(
                own,
                [x.grad for x in own if x.grad is not None],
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

    def zero_grad(self) -> None:
        self._network.zero_grad()
