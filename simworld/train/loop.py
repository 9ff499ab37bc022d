"""The one training loop and its losses. A step's examples depend only on the seed and its number, so it resumes."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from transformers.pytorch_utils import Conv1D

from simworld.core.errors import RunStopped
from simworld.core.io import replacing
from simworld.core.random import seed_for
from simworld.minds.backends.base import Call
from simworld.minds.backends.hf.backend import LocalBackend
from simworld.minds.backends.hf.load import Weights, peft
from simworld.train.folder import CHECKPOINT
from simworld.train.settings import Training

_SAVE_AFTER = 30.0  # seconds


class Example(NamedTuple):
    call: Call
    loss: Callable[[Any], Any]  # of the log-probabilities of the call's endings


# What one adapter learns from. For a step and its generator, it gives the examples and a factor on the learning rate.
Dataset = Callable[[int, np.random.Generator], tuple[list[Example], float]]


def with_adapters(weights: Weights, name: str, adapters: Sequence[str], training: Training) -> Weights:
    """New adapters, which change nothing until they are trained."""
    depth = weights.model.config.get_text_config().num_hidden_layers
    first = max(depth - (training.layers or depth), 0)
    linear = [
        path
        for path, module in weights.model.named_modules()
        if isinstance(module, torch.nn.Linear | Conv1D)
        and int(next(filter(str.isdecimal, path.split(".")), -1)) >= first
    ]
    revision = None if Path(name).is_dir() else weights.revision
    config = peft().LoraConfig(r=training.rank, lora_alpha=2 * training.rank, target_modules=linear, revision=revision)
    with torch.random.fork_rng():
        torch.manual_seed(training.seed)
        model = peft().get_peft_model(weights.model, config, adapters[0])
        for adapter in adapters[1:]:
            model.add_adapter(adapter, config)
    for each in model.peft_config.values():
        each.base_model_name_or_path = name
    return weights._replace(model=model.eval())  # no dropout, so that there is no more state to resume


class Loop:
    """Trains each adapter on its dataset, from the folder's checkpoint if it has one. `done` counts the steps taken."""

    def __init__(self, backend: LocalBackend, datasets: dict[str, Dataset], training: Training, folder: Path) -> None:
        self._backend, self._datasets, self._training, self._path = backend, datasets, training, folder / CHECKPOINT
        self._weights = {name: each for name, each in backend.model.named_parameters() if "lora_" in name}
        self._optimiser = torch.optim.AdamW(self._weights.values(), weight_decay=0)
        self.done = self._restore() if self._path.is_file() else 0

    def run(self, until: int, advance: Callable[[int], None]) -> None:
        """Train up to a step. Adapters take turns, so that all are equally far on at any check."""
        saved = time.monotonic()
        while self.done < until:
            self._step()
            self.done += 1
            if time.monotonic() - saved > _SAVE_AFTER or self.done == until:
                self._save()
                saved = time.monotonic()
            advance(1)

    def _step(self) -> None:
        training = self._training
        turn, which = divmod(self.done, len(self._datasets))
        adapter, dataset = list(self._datasets.items())[which]
        examples, factor = dataset(turn, np.random.default_rng(seed_for(training.seed, "step", self.done)))
        losses: dict[Call, list[Callable[[Any], Any]]] = {}
        for each in examples:
            losses.setdefault(each.call, []).append(each.loss)
        self._backend.model.set_adapter(adapter)
        self._optimiser.zero_grad()
        for calls in self._backend.groups(list(losses)):
            scored = zip(calls, self._backend.scores(calls), strict=True)
            loss: Any = sum(each(scores) for call, scores in scored for each in losses[call]) / len(examples)
            loss.backward()
        if not torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0).isfinite():
            raise RunStopped(f"training diverged at step {self.done + 1}. Start again with a lower `rate`.")
        # The factor goes on the rate, since Adam would cancel most of one on the loss.
        self._optimiser.param_groups[0]["lr"] = training.rate * factor * schedule(self.done, training.steps)
        self._optimiser.step()

    def _save(self) -> None:
        tensors = {"done": torch.tensor(self.done)}
        for name, each in self._weights.items():
            tensors[name] = each
            tensors |= {f"{name}/{key}": value for key, value in self._optimiser.state.get(each, {}).items()}
        with replacing(self._path) as temporary:
            save_file({name: each.detach().cpu().contiguous() for name, each in tensors.items()}, temporary)

    def _restore(self) -> int:
        tensors = load_file(self._path)
        for name, each in self._weights.items():
            each.data.copy_(tensors[name])
            if f"{name}/step" in tensors:
                moments = {key: tensors[f"{name}/{key}"].to(each.device) for key in ("exp_avg", "exp_avg_sq")}
                self._optimiser.state[each] = moments | {"step": tensors[f"{name}/step"]}
        return int(tensors["done"])


def schedule(step: int, steps: int) -> float:
    """The factor on the learning rate: up over the first twentieth of the steps, then straight down."""
    return min((step + 1) / (steps // 20 + 1), (steps - step) / (steps - steps // 20))


def choice_loss(scores: Any, label: np.ndarray) -> Any:
    """KL from the label to the model, whose probabilities are normalised over the options."""
    target = torch.as_tensor(label, dtype=scores.dtype, device=scores.device)
    return (torch.xlogy(target, target) - target * scores.log_softmax(-1)).sum()


def orpo_loss(scores: Any, lengths: tuple[int, int], penalty: float) -> Any:
    """The chosen reply's own loss, plus a penalty on the odds of the rejected one over it. The chosen one is first."""
    means = (scores / torch.as_tensor(lengths, device=scores.device)).clamp(max=-1e-7)
    odds = means - torch.log(-torch.expm1(means))
    return -means[0] + penalty * torch.nn.functional.softplus(odds[1] - odds[0])
