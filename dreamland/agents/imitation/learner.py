"""One update of the pixel driver from a batch of lessons."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from dreamland.agents.imitation.lessons import Lessons
from dreamland.agents.imitation.muon import Muon
from dreamland.agents.imitation.network import DriverNetwork, half_precision, has_fast_bfloat16
from dreamland.agents.imitation.segmenter import Segmenter

_LEARNING_RATE = 4e-3  # for a batch of `_FULL_BATCH`
_FULL_BATCH = 512
_WARM_UP = 100  # updates
_DECAY_FROM = 0.2  # of the budget; from there the rate falls to nothing
_WEIGHT_DECAY = 0.05
_LONGEST_GRADIENT = 2.0
_CALLS_BEFORE_GRAPH = 3  # in which cuDNN chooses its kernels and the optimiser makes its state
_STEERING_WEIGHT = 25.0
_HINT_WEIGHT = 5.0
_CLASS_WEIGHT = 20.0
_FORGOTTEN = 0.5  # the share of lessons in which the last action is hidden, lest the network only repeat it
_NO_ACTION = (0.5, 0.5, 0.5, 0.0)  # the state's entries after the speed, for a car that rolls straight on


def _recoloured(image: Tensor, dtype: torch.dtype) -> Tensor:
    """Each image (N, H, W, 3) with another contrast, brightness and tint."""
    count, _, width, _ = image.shape
    contrast = torch.empty((count, 1, 1), device=image.device).uniform_(0.65, 1.3)
    tint = torch.empty((count, 1, 3), device=image.device).uniform_(0.9, 1.1)
    brightness = torch.empty((count, 1, 1), device=image.device).uniform_(-30, 30)
    # Whole rows at a time, since broadcasting over three colours is several times slower.
    gain = (contrast * tint).repeat(1, 1, width).to(dtype)
    offset = (brightness + 100 * (1 - contrast)).to(dtype)
    return image.flatten(2).to(dtype).mul_(gain).add_(offset).clamp_(0, 255).view(image.shape)


def _half_forgotten(state: Tensor, no_action: Tensor) -> Tensor:
    is_hidden = torch.rand((len(state), 1), device=state.device) < _FORGOTTEN
    return torch.cat([state[:, :1], torch.where(is_hidden, no_action, state[:, 1:])], dim=1)


def _hinge_loss(scores: Tensor, is_true: Tensor) -> Tensor:
    """Squared. Over so many cells, a cross-entropy's logarithms would take a tenth of an update on a CPU."""
    signs = 2 * is_true.to(scores.dtype) - 1
    return (1 - signs * scores).relu().square().mean(dtype=torch.float32)


class _Graphed:
    """Replays an update's few hundred launches as one CUDA graph, since Python takes longer over them than a GPU."""

    def __init__(self, update: Callable[[Lessons], None], device: torch.device) -> None:
        self._update = update
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self._calls = 0
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self, lessons: Lessons) -> None:
        """Every batch must have the same size."""
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= _CALLS_BEFORE_GRAPH:
                self._stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self._stream):
                    self._update(lessons)
                torch.cuda.current_stream().wait_stream(self._stream)
                return
            if self._calls == _CALLS_BEFORE_GRAPH + 1:
                self._inputs = Lessons(*(column.clone() for column in lessons))
                with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._update(self._inputs)
            for buffer, column in zip(self._inputs, lessons, strict=True):
                buffer.copy_(column)
            self._graph.replay()


class Learner:
    def __init__(self, network: DriverNetwork) -> None:
        self.network = network
        self._device = network.pedal_edges.device
        on_gpu = self._device.type == "cuda"
        self._segmenter = Segmenter().to(self._device)
        self._parameters = [*network.parameters(), *self._segmenter.parameters()]
        self._dtype = torch.bfloat16 if has_fast_bfloat16(self._device) else torch.float32
        self._muon = Muon(network.hidden_weights(), _WEIGHT_DECAY, self._dtype)
        self._adam = torch.optim.AdamW(
            self._parameters,
            lr=torch.tensor(0.0, device=self._device),  # a graph would keep a plain number as it was
            betas=(0.9, 0.98),
            weight_decay=_WEIGHT_DECAY,
            fused=True,
            capturable=on_gpu,
        )
        self._no_action = torch.tensor(_NO_ACTION, device=self._device)
        self._step = _Graphed(self._descend, self._device) if on_gpu else self._descend
        self._updates = 0

    def update(self, lessons: Lessons, share: float) -> None:
        """Take a step, at the rate that suits this share of the budget."""
        self._updates += 1
        rate = _LEARNING_RATE * (len(lessons.image) / _FULL_BATCH) ** 0.5
        rate *= min(self._updates / _WARM_UP, (1 - share) / (1 - _DECAY_FROM), 1.0)
        self._rate.fill_(rate)
        self._step(lessons)

    @property
    def _rate(self) -> Tensor:
        (group,) = self._adam.param_groups
        return group["lr"]

    def _descend(self, lessons: Lessons) -> None:
        self._adam.zero_grad()
        self._loss(lessons).backward()
        torch.nn.utils.clip_grad_norm_(self._parameters, _LONGEST_GRADIENT)
        self._muon.step(self._rate)
        self._adam.step()

    def _loss(self, lessons: Lessons) -> Tensor:
        self.network.train()
        image = _recoloured(lessons.image, self._dtype)
        state = _half_forgotten(lessons.state, self._no_action)
        with half_precision(self._device):
            prediction = self.network(image, state, lessons.command)
            class_scores = self._segmenter(prediction.features)
        steering, pedal = lessons.action.unbind(dim=1)
        steering_loss = functional.smooth_l1_loss(prediction.steering, steering, beta=0.01)
        pedal_loss = functional.cross_entropy(prediction.pedal_logits, self.network.pedal_bins(pedal))
        hints = torch.where(lessons.hints.isnan(), prediction.hints.detach(), lessons.hints)
        hint_loss = functional.smooth_l1_loss(prediction.hints, hints)
        class_loss = _hinge_loss(class_scores, lessons.classes)
        return _STEERING_WEIGHT * steering_loss + pedal_loss + _HINT_WEIGHT * hint_loss + _CLASS_WEIGHT * class_loss

    def state(self) -> dict[str, object]:
        return {
            "network": self.network.state_dict(),
            "optimiser": self._adam.state_dict()["state"],
            "segmenter": self._segmenter.state_dict(),
            "momenta": self._muon.momenta,
        }

    def restore(self, state: dict) -> None:
        self.network.load_state_dict(state["network"])
        # Only the moments, since the optimiser's settings depend on the device.
        self._adam.load_state_dict(self._adam.state_dict() | {"state": state["optimiser"]})
        if "segmenter" in state:  # a checkpoint of 0.3.0 has neither, and both then start afresh
            self._segmenter.load_state_dict(state["segmenter"])
            for momentum, saved in zip(self._muon.momenta, state["momenta"], strict=True):
                momentum.copy_(saved)
