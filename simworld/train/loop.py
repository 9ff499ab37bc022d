"""The one training loop. A step's examples depend only on the seed and its number, so it resumes."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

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
from simworld.train.examples import Dataset, Example
from simworld.train.folder import CHECKPOINT
from simworld.train.settings import Training
from simworld.train.whitening import Whitening, whitenings

logger = logging.getLogger(__name__)

_SAVE_AFTER = 30.0  # seconds
_MEASURED_STEPS = 4  # whose examples show what the layers are given
_VALIDATE_AFTER = 40  # of an adapter's steps, or an epoch if that is more


def frozen_layers(weights: Weights, training: Training) -> int:
    """How many of the model's first layers are not trained."""
    depth: int = weights.model.config.get_text_config().num_hidden_layers
    return depth - training.trained_layers(depth)


def with_adapters(weights: Weights, name: str, adapters: Sequence[str], training: Training) -> Weights:
    """New adapters, which change nothing until they are trained."""
    first = frozen_layers(weights, training)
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
    """Trains each adapter on its dataset, from the folder's checkpoint if it has one. `done` counts the steps taken.

    An adapter with validation examples stops once their loss no longer falls, and ends with its best weights.
    """

    def __init__(self, backend: LocalBackend, datasets: dict[str, Dataset], training: Training, folder: Path) -> None:
        self._backend, self._datasets, self._training, self._path = backend, datasets, training, folder / CHECKPOINT
        self._weights = {name: each for name, each in backend.model.named_parameters() if "lora_" in name}
        # A training here takes hundreds of steps, and Adam's usual averages suit one of thousands.
        betas = (0.9, 0.999) if training.version == 1 else (0.8, 0.95)
        self._optimiser = torch.optim.AdamW(self._weights.values(), betas=betas, weight_decay=0)
        self._whitenings = self._whitened() if training.version > 1 and training.steps else {}
        self._best: dict[str, Any] = {}
        self.losses: dict[str, list[float]] = {name: [] for name in datasets}  # on validation
        self.done = self._restore() if self._path.is_file() else 0

    @property
    def finished(self) -> bool:
        return self.done >= self._training.steps or all(map(self._has_stopped, self._datasets))

    def run(self, until: int, advance: Callable[[int], None]) -> None:
        """Train up to a step, or until all have stopped. Adapters take turns, so all are equally far on at a check."""
        saved = time.monotonic()
        while self.done < until and not self.finished:
            turn, which = divmod(self.done, len(self._datasets))
            adapter, dataset = list(self._datasets.items())[which]
            if not self._has_stopped(adapter):
                self._backend.model.set_adapter(adapter)
                self._step(adapter, turn)
                is_last = self.done + len(self._datasets) >= self._training.steps
                is_due = (turn + 1) % max(_VALIDATE_AFTER, math.ceil(dataset.epoch)) == 0
                if dataset.validation and (is_due or is_last):
                    self._validate(adapter)
            self.done += 1
            if self.finished:
                for name, each in self._best.items():
                    self._weights[name].data.copy_(each)
            if time.monotonic() - saved > _SAVE_AFTER or self.done == until or self.finished:
                self._save()
                saved = time.monotonic()
            advance(1)

    def _whitened(self) -> dict[Any, Whitening]:
        """The first weights are whitened too. A checkpoint then takes their place."""
        rng = np.random.default_rng(seed_for(self._training.seed, "whitening"))
        steps = ((dataset, step) for dataset in self._datasets.values() for step in range(_MEASURED_STEPS))
        calls = dict.fromkeys(each.call for dataset, step in steps for each in dataset.batch(step, rng)[0])
        found = whitenings(self._backend, list(calls))
        for weight, whiten in found.items():
            weight.data = whiten(weight.data)
        return found

    def _has_stopped(self, adapter: str) -> bool:
        losses = self.losses[adapter]
        return bool(losses) and len(losses) - 1 - int(np.argmin(losses)) >= self._training.patience

    def _step(self, adapter: str, turn: int) -> None:
        training, rng = self._training, np.random.default_rng(seed_for(self._training.seed, "step", self.done))
        examples, factor = self._datasets[adapter].batch(turn, rng)
        self._optimiser.zero_grad()
        for loss in self._parts_of_loss(examples):
            loss.backward()
        before = {each: each.detach().clone() for each in self._whitenings if each.grad is not None}
        for weight in before:
            weight.grad = self._whitenings[weight](weight.grad)
        if not torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0).isfinite():
            raise RunStopped(f"training diverged at step {self.done + 1}. Start again with a lower `rate`.")
        losses = np.array(self.losses[adapter])
        factor *= 0.5 ** int((losses > np.minimum.accumulate(losses)).sum())  # halved at each validation that was worse
        # The factor goes on the rate, since Adam would cancel most of one on the loss.
        self._optimiser.param_groups[0]["lr"] = training.rate * factor * schedule(self.done, training.steps)
        self._optimiser.step()
        for weight, old in before.items():
            weight.data = old + self._whitenings[weight](weight.data - old)

    def _parts_of_loss(self, examples: Sequence[Example]) -> Iterator[Any]:
        """They add up to the mean loss. Each is of one tree, whose memory can be freed before the next."""
        by_call: dict[Call, list[Example]] = {}
        for each in examples:
            by_call.setdefault(each.call, []).append(each)
        total = sum(each.weight for each in examples)
        for calls in self._backend.groups(list(by_call)):
            scored = zip(calls, self._backend.scores(calls), strict=True)
            yield sum(each.weight * each.loss(scores) for call, scores in scored for each in by_call[call]) / total

    @torch.no_grad()
    def _validate(self, adapter: str) -> None:
        loss = float(sum(self._parts_of_loss(self._datasets[adapter].validation)))
        logger.info("step %d: the validation loss of %s is %.4f", self.done + 1, adapter, loss)
        if loss < min(self.losses[adapter], default=math.inf):
            self._best |= {name: each.clone() for name, each in self._weights.items() if f".{adapter}." in name}
        self.losses[adapter].append(loss)

    def _save(self) -> None:
        tensors = {"done": torch.tensor(self.done)}
        tensors |= {f"{name}/losses": torch.tensor(each, dtype=torch.float64) for name, each in self.losses.items()}
        tensors |= {f"{name}/best": each for name, each in self._best.items()}
        for name, each in self._weights.items():
            tensors[name] = each
            tensors |= {f"{name}/{key}": value for key, value in self._optimiser.state.get(each, {}).items()}
        with replacing(self._path) as temporary:
            save_file({name: each.detach().cpu().contiguous() for name, each in tensors.items()}, temporary)

    def _restore(self) -> int:
        tensors = load_file(self._path)
        self.losses |= {name: tensors[key].tolist() for name in self.losses if (key := f"{name}/losses") in tensors}
        self._best = {name: tensors[key] for name in self._weights if (key := f"{name}/best") in tensors}
        for name, each in self._weights.items():
            each.data.copy_(tensors[name])
            if f"{name}/step" in tensors:
                moments = {key: tensors[f"{name}/{key}"].to(each.device) for key in ("exp_avg", "exp_avg_sq")}
                self._optimiser.state[each] = moments | {"step": tensors[f"{name}/step"]}
        return int(tensors["done"])


def schedule(step: int, steps: int) -> float:
    """The factor on the learning rate: up over the first twentieth of the steps, then straight down."""
    return min((step + 1) / (steps // 20 + 1), (steps - step) / (steps - steps // 20))
