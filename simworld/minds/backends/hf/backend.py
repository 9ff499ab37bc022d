"""The back end for a Hugging Face model in this process."""

import datetime
import logging
import re
from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from simworld.core.random import choose, uniforms
from simworld.minds.backends import states
from simworld.minds.backends.base import Attempt, Call, at_once, by_beginning
from simworld.minds.backends.call_log import Json
from simworld.minds.backends.hf import hidden, load, prefix_tree, self_check
from simworld.minds.backends.hf.chat import TODAY, ChatFormat, Tokens
from simworld.minds.backends.hf.prefix_tree import TokenTree
from simworld.minds.settings import MindSettings

logger = logging.getLogger(__name__)

# A tree's mask takes the square of its size. Each step of speech serves all of a tree's speakers.
_TREE_TOKENS = {"words": 2048, "text": 2560, "states": 1024}
_TOP_K = 40
_ECHO = 4  # a speaker may not repeat this many tokens in a row from the prompt, or small models copy each other
_SENTENCE_END = re.compile(r"(\w\w[\"')]?[.!?]|[。！？])[\"”']?$")
_SENTENCE_BREAK = re.compile(r"[.!?][\"”']?\s|[。！？].")
_READS_TREES: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()
_FIRST_TOKENS: WeakKeyDictionary[Any, int | None] = WeakKeyDictionary()


class LocalBackend:
    """Scores and writes for a group of calls at once, over a tree of their tokens."""

    concurrency = 1

    def __init__(self, name: str, settings: MindSettings, own: load.Weights | None = None) -> None:
        """`own` is a model in training, which no other mind may share."""
        weights = own or load.shared(name, settings.revision, settings.device, settings.dtype)
        self.model, self._temperature = weights.model, settings.temperature
        self.reply_limits = settings.provider.reply_limits(settings.max_tokens)
        self._max_tokens = self.reply_limits["text"]
        date = datetime.date.fromisoformat(settings.today) if settings.today else TODAY
        self._chat = ChatFormat(name, weights.tokenizer, date)
        self._tokens = lru_cache(4096)(self._tokenise)  # they are needed to group a call, and again to make it
        config = self.model.config.get_text_config()
        self._window = getattr(config, "max_position_embeddings", None) or 2048
        ends = self.model.generation_config.eos_token_id
        self._ends = {weights.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        if self.model.device.type == "cpu" and config._attn_implementation == "sdpa":
            self.model.set_attn_implementation(prefix_tree.NAME)
        if self.model not in _READS_TREES:
            trial, exact = self._chat.encode(self_check.TEXT), weights.dtype in ("float32", "mixed")
            with self_check.first_layers_only(self.model) if weights.dtype == "mixed" else nullcontext():
                _READS_TREES[self.model] = self_check.reads_trees(self.model, trial, self._window, exact)
        self._branches = _READS_TREES[self.model]
        if not self._branches:
            logger.info("%s cannot read prompts together, so it is given one at a time.", name)
        # A folder's revision covers only its weights, and runs may share replies only if their prompts are alike.
        self.address: str | None = f"this machine: {self._chat.frames}"
        self._can_chat = False
        if weights.dtype != "mixed":  # there a pass is slow, and a forecaster has no need of this one
            self._prepare_to_chat()
        self.adaptations: dict[str, str] = {}
        if not self._chat.takes_system:
            self.adaptations["system"] = "The chat template has no system role, so that text opens the user's turn."
        self.identity: Json = {
            "model": f"hf:{name}",
            "revision": weights.revision,
            "dtype": weights.dtype,
            "temperature": self._temperature,
            "max_tokens": self._max_tokens,
        }
        if self._chat.dated:
            self.identity["today"] = date.isoformat()

    def groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        """Each group fills one tree."""
        groups: list[list[Call]] = []
        tree, first = TokenTree(), 0
        for call in by_beginning(calls):
            prompt, endings = self._tokens(call)
            # The first prompt is not counted, or a long talk that a whole group shares would fill the tree alone.
            full = len(tree) >= first + max(_TREE_TOKENS[call.kind], first) or not self._branches
            if not groups or full or _needs(groups[-1][0]) != _needs(call):
                groups.append([])
                tree, first = TokenTree(), len(prompt)
            groups[-1].append(call)
            for ending in endings or [[]]:
                tree.add(prompt + ending)
        return groups

    def scores(self, calls: Sequence[Call]) -> list[Any]:
        """For each of a group's calls, a tensor of its endings' log-probabilities. Training takes their gradients."""
        pairs = [(prompt, ending) for prompt, endings in map(self._tokens, calls) for ending in endings]
        found = self._score(pairs) if self._branches else torch.cat([self._score([pair]) for pair in pairs])
        return list(found.split([len(call.continuations) for call in calls]))

    def length(self, text: str) -> int:
        """In tokens."""
        return len(self._chat.encode(text))

    def start(self, calls: Sequence[Call]) -> Attempt:
        return at_once(lambda: self._attempt(calls))

    @torch.no_grad()
    def _attempt(self, calls: Sequence[Call]) -> list[Json]:
        if calls[0].adapter:
            self.model.set_adapter(calls[0].adapter)
        prompts = {call: self._tokens(call).prompt for call in calls}
        room = self._window - self._max_tokens
        fitting = [call for call in calls if len(prompts[call]) <= room]
        replies: dict[Call, Json] = {}
        if fitting and calls[0].kind == "words":
            for call, scores in zip(fitting, self.scores(fitting), strict=True):
                replies[call] = {"scores": scores.tolist()}
        elif fitting and calls[0].kind == "states":
            replies = {
                call: {"states": states.encode(own)} for call, own in zip(fitting, self._states(fitting), strict=True)
            }
        elif fitting:
            written = self._generate([prompts[call] for call in fitting], fitting)
            for call, tokens in zip(fitting, written, strict=True):
                replies[call] = {"text": self._chat.decode(tokens), "output_tokens": len(tokens)}
                if not self._finished(tokens, call):
                    replies[call]["cut"] = True
        for call, prompt in prompts.items():
            if call in replies:
                replies[call]["input_tokens"] = len(prompt)
            else:
                replies[call] = {"error": f"the prompt has {len(prompt):,} tokens and the model takes {room:,}"}
        return [replies[call] for call in calls]

    def _tokenise(self, call: Call) -> Tokens:
        if call.kind == "states":
            return self._chat.plain_tokens(call)
        self._prepare_to_chat()
        return self._chat.tokens(call)

    def _prepare_to_chat(self) -> None:
        if not self._can_chat:
            if self.model not in _FIRST_TOKENS:
                _FIRST_TOKENS[self.model] = self._first_token()
            if (first := _FIRST_TOKENS[self.model]) is not None:
                self._chat.skip_thought(first)
            self._can_chat = True

    def _forward(self, tokens: Sequence[int], positions: Sequence[int], mask: np.ndarray, **more: Any) -> Any:
        if self._branches:
            return prefix_tree.forward(self.model, tokens, positions, mask, **more)
        return self.model(input_ids=torch.tensor([tokens], device=self.model.device), **more)

    def _read(self, tree: TokenTree, **more: Any) -> Any:
        return self._forward(tree.tokens, tree.positions, tree.mask(), **more)

    def _rows(self, nodes: Sequence[int]) -> Any:
        return torch.tensor(nodes, device=self.model.device)

    def _score(self, pairs: Sequence[tuple[list[int], list[int]]]) -> Any:
        """The log-probability of each ending after its prompt."""
        tree = TokenTree()
        paths = [tree.add(prompt + ending[:-1])[len(prompt) - 1 :] for prompt, ending in pairs]
        row = {node: n for n, node in enumerate(dict.fromkeys(node for path in paths for node in path))}
        needed = self._rows(list(row))
        output = self._read(tree, logits_to_keep=needed, use_cache=False)
        rows = [row[node] for path in paths for node in path]
        tokens = [token for _, ending in pairs for token in ending]
        logits = output.logits[0]
        totals = torch.cat([part.float().logsumexp(-1) for part in logits.split(32)])  # all at once takes a gigabyte
        each = logits[self._rows(rows), self._rows(tokens)].float() - totals[self._rows(rows)]
        return torch.stack([part.sum() for part in each.split([len(path) for path in paths])])

    def _states(self, calls: Sequence[Call]) -> list[np.ndarray]:
        """For each call: the mean state over its prompt, and then the state at the end of each continuation."""
        pairs = [(prompt, ending) for prompt, endings in map(self._tokens, calls) for ending in endings]
        means, ends = [], []
        for part in [pairs] if self._branches else [[pair] for pair in pairs]:
            tree = TokenTree()
            paths = [tree.add(prompt + ending) for prompt, ending in part]
            forward = partial(self._forward, tree.tokens, tree.positions, tree.mask(), use_cache=False)
            found = hidden.directions(self.model, calls[0].layers, forward).numpy()
            means += [found[path[: len(prompt)]].mean(axis=0) for path, (prompt, _) in zip(paths, part, strict=True)]
            ends += [found[path[-1]] for path in paths]
        starts = np.cumsum([0, *(len(call.continuations) for call in calls)])
        return [np.array([means[start], *ends[start:end]]) for start, end in pairwise(starts)]

    def _generate(self, prompts: list[list[int]], calls: Sequence[Call]) -> list[list[int]]:
        """Grow one branch per prompt, a token a step. Each has its own draws, so batching changes no text."""
        tree = TokenTree()
        tips = [tree.add(prompt)[-1] for prompt in prompts]
        mask = tree.mask()
        output = self._forward(tree.tokens, tree.positions, mask, logits_to_keep=self._rows(tips), use_cache=True)
        mask = mask[tips]
        draws = [uniforms(np.arange(self._max_tokens), call.seed) for call in calls]
        written: list[list[int]] = [[] for _ in prompts]
        live = list(range(len(prompts)))
        for step in range(self._max_tokens):
            logits = output.logits[0].float().cpu()
            for row, n in enumerate(live):
                # In a conversation the ban would hit names, and put another person's number in place of the right one.
                if not calls[n].sentences:
                    _ban_echoes(logits[row], prompts[n], written[n])
                written[n].append(self._sample(logits[row], draws[n][step]))
            going = [row for row, n in enumerate(live) if not self._finished(written[n], calls[n])]
            if not going or step + 1 == self._max_tokens:
                break
            live = [live[row] for row in going]
            mask = np.hstack([mask[going], np.eye(len(live), dtype=bool)])
            positions = [len(prompts[n]) + step for n in live]
            tokens = [written[n][-1] for n in live]
            output = self._forward(tokens, positions, mask, cache=output.cache, use_cache=True)
        return written

    def _sample(self, logits: Any, draw: float) -> int:
        top = logits.topk(_TOP_K)
        odds = (top.values.double() / max(self._temperature, 1e-6)).softmax(-1).numpy()
        return int(top.indices[choose(odds[None], np.array([draw]))[0]])

    def _finished(self, written: list[int], call: Call) -> bool:
        text = self._chat.decode(written)
        sentence_ended = len(written) > 8 and bool(_SENTENCE_END.search(text))
        if call.sentences:
            sentence_ended &= len(_SENTENCE_BREAK.findall(text)) + 1 >= call.sentences
            return written[-1] in self._ends or sentence_ended
        return written[-1] in self._ends or "\n" in text.lstrip() or sentence_ended

    @torch.no_grad()
    def _first_token(self) -> int | None:
        """The token with which the model would most surely begin a reply, if there is one and it is not an end."""
        prompt = self._chat.tokens(Call("text", (("user", "Is it warm today?"),))).prompt
        output = self.model(input_ids=torch.tensor([prompt], device=self.model.device), logits_to_keep=1)
        chance, token = output.logits[0, -1].float().softmax(-1).max(-1)
        return int(token) if chance > 0.5 and int(token) not in self._ends else None


def _ban_echoes(logits: Any, prompt: list[int], written: list[int]) -> None:
    if len(written) >= _ECHO - 1:
        seen, tail = prompt + written, written[1 - _ECHO :]
        logits[[seen[at] for at in range(_ECHO - 1, len(seen)) if seen[at + 1 - _ECHO : at] == tail]] = -torch.inf


def _needs(call: Call) -> tuple[object, ...]:
    """What the calls of one tree must have in common."""
    return call.kind, call.adapter, call.layers
