"""The back end for a Hugging Face model in this process."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from simworld.core.random import choose, uniforms
from simworld.minds.backends.base import Attempt, Call, at_once, by_beginning
from simworld.minds.backends.call_log import Json
from simworld.minds.backends.hf import load, prefix_tree
from simworld.minds.backends.hf.prefix_tree import TokenTree
from simworld.minds.settings import MindSettings

# A tree's mask takes the square of its size. Each step of speech serves all of a tree's speakers.
_TREE_TOKENS = {"words": 2048, "text": 2560}
_TOP_K = 40
_ECHO = 4  # a speaker may not repeat this many tokens in a row from the prompt, or small models copy each other
_SENTENCE_END = re.compile(r"(\w\w[\"')]?[.!?]|[。！？])[\"”']?$")


class LocalBackend:
    """Scores and writes for a group of calls at once, over a tree of their tokens."""

    concurrency = 1
    address: str | None = "this machine"

    def __init__(self, name: str, settings: MindSettings, own: load.Weights | None = None) -> None:
        """`own` is a model in training, which no other mind may share."""
        weights = own or load.shared(name, settings.revision, settings.device, settings.dtype)
        self._tokenizer, self.model = weights.tokenizer, weights.model
        self._temperature = settings.temperature
        self.reply_limits = settings.provider.reply_limits(settings.max_tokens)
        self._max_tokens = self.reply_limits["text"]
        self._prompt = lru_cache(4096)(self._tokens)  # a prompt is needed to group its call, and again to make it
        self._encode = lru_cache(4096)(self._encode_text)
        config = self.model.config.get_text_config()
        self._window = getattr(config, "max_position_embeddings", None) or 2048
        ends = self.model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        if self.model.device.type == "cpu" and config._attn_implementation == "sdpa":
            self.model.set_attn_implementation(prefix_tree.NAME)
        self._in_blocks = config._attn_implementation == prefix_tree.NAME
        self._branches = True  # for the trial that decides it
        self._branches = self._reads_trees(config)
        self.identity: Json = {
            "model": f"hf:{name}",
            "revision": weights.revision,
            "dtype": str(self.model.dtype).removeprefix("torch."),
            "temperature": self._temperature,
            "max_tokens": self._max_tokens,
        }

    def groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        """Each group fills one tree."""
        groups: list[list[Call]] = []
        tree, first = TokenTree(), 0
        for call in by_beginning(calls):
            prompt = self._prompt(call)
            # The first prompt is not counted, or a long talk that a whole group shares would fill the tree alone.
            full = len(tree) >= first + max(_TREE_TOKENS[call.kind], first) or not self._branches
            if not groups or full or (groups[-1][0].kind, groups[-1][0].adapter) != (call.kind, call.adapter):
                groups.append([])
                tree, first = TokenTree(), len(prompt)
            groups[-1].append(call)
            for ending in map(self._encode, call.continuations or [""]):
                tree.add(prompt + ending)
        return groups

    def scores(self, calls: Sequence[Call]) -> list[Any]:
        """For each of a group's calls, a tensor of its endings' log-probabilities. Training takes their gradients."""
        pairs = [(self._prompt(call), self._encode(text)) for call in calls for text in call.continuations]
        found = self._score(pairs) if self._branches else torch.cat([self._score([pair]) for pair in pairs])
        return list(found.split([len(call.continuations) for call in calls]))

    def length(self, text: str) -> int:
        """In tokens."""
        return len(self._encode(text))

    def start(self, calls: Sequence[Call]) -> Attempt:
        return at_once(lambda: self._attempt(calls))

    @torch.no_grad()
    def _attempt(self, calls: Sequence[Call]) -> list[Json]:
        if calls[0].adapter:
            self.model.set_adapter(calls[0].adapter)
        prompts = {call: self._prompt(call) for call in calls}
        room = self._window - self._max_tokens
        fitting = [call for call in calls if len(prompts[call]) <= room]
        replies: dict[Call, Json] = {}
        if fitting and calls[0].kind == "words":
            for call, scores in zip(fitting, self.scores(fitting), strict=True):
                replies[call] = {"scores": scores.tolist()}
        elif fitting:
            written = self._generate([prompts[call] for call in fitting], [call.seed for call in fitting])
            for call, tokens in zip(fitting, written, strict=True):
                replies[call] = {"text": self._decode(tokens), "output_tokens": len(tokens)}
        for call, prompt in prompts.items():
            if call in replies:
                replies[call]["input_tokens"] = len(prompt)
            else:
                replies[call] = {"error": f"the prompt has {len(prompt):,} tokens and the model takes {room:,}"}
        return [replies[call] for call in calls]

    def _tokens(self, call: Call) -> list[int]:
        if not self._tokenizer.chat_template:
            return self._tokenizer.encode("\n\n".join([*(text for _, text in call.messages), call.opening]))
        messages = [{"role": role, "content": self._as_text(text)} for role, text in call.messages]
        text = self._tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        return self._tokenizer.encode(text + self._as_text(call.opening), add_special_tokens=False)

    def _as_text(self, text: str) -> str:
        """Break up any control token that a profile or speech happens to spell, so that it cannot end a turn."""
        for token in self._tokenizer.all_special_tokens:
            text = text.replace(token, f"{token[0]} {token[1:]}")
        return text

    def _encode_text(self, text: str) -> list[int]:
        return self._tokenizer.encode(self._as_text(text), add_special_tokens=False)

    def _decode(self, tokens: list[int]) -> str:
        # Decoded after a full stop, since some tokenizers drop the space at the start of a text.
        stop = self._encode(".")
        text: str = self._tokenizer.decode(stop + tokens, skip_special_tokens=True)
        return text[len(self._tokenizer.decode(stop)) :]

    def _forward(self, tokens: Sequence[int], positions: Sequence[int], mask: np.ndarray, **more: Any) -> Any:
        device, dtype = self.model.device, self.model.dtype
        if self._branches:
            blocked = torch.from_numpy(~mask).to(device)
            bias = torch.zeros(mask.shape, dtype=dtype, device=device).masked_fill(blocked, torch.finfo(dtype).min)
            more |= {"attention_mask": bias[None, None], "position_ids": torch.tensor([positions], device=device)}
            if self._in_blocks and len(tokens) == mask.shape[1]:
                more["tree"] = prefix_tree.blocks(mask, bias[None, None])
        return self.model(input_ids=torch.tensor([tokens], device=device), **more)

    def _rows(self, nodes: Sequence[int]) -> Any:
        return torch.tensor(nodes, device=self.model.device)

    def _score(self, pairs: Sequence[tuple[list[int], list[int]]]) -> Any:
        """The log-probability of each ending after its prompt."""
        tree = TokenTree()
        paths = [tree.add(prompt + ending[:-1])[len(prompt) - 1 :] for prompt, ending in pairs]
        row = {node: n for n, node in enumerate(dict.fromkeys(node for path in paths for node in path))}
        needed = self._rows(list(row))
        output = self._forward(tree.tokens, tree.positions, tree.mask(), logits_to_keep=needed, use_cache=False)
        rows = [row[node] for path in paths for node in path]
        tokens = [token for _, ending in pairs for token in ending]
        each = output.logits[0].float().log_softmax(-1)[self._rows(rows), self._rows(tokens)]
        return torch.stack([part.sum() for part in each.split([len(path) for path in paths])])

    def _generate(self, prompts: list[list[int]], seeds: list[int | None]) -> list[list[int]]:
        """Grow one branch per prompt, a token a step. Each has its own draws, so batching changes no text."""
        tree = TokenTree()
        tips = [tree.add(prompt)[-1] for prompt in prompts]
        mask = tree.mask()
        output = self._forward(tree.tokens, tree.positions, mask, logits_to_keep=self._rows(tips), use_cache=True)
        mask = mask[tips]
        draws = [uniforms(np.arange(self._max_tokens), seed) for seed in seeds]
        written: list[list[int]] = [[] for _ in prompts]
        live = list(range(len(prompts)))
        for step in range(self._max_tokens):
            logits = output.logits[0].float().cpu()
            for row, n in enumerate(live):
                written[n].append(self._sample(logits[row], prompts[n], written[n], draws[n][step]))
            going = [row for row, n in enumerate(live) if not self._finished(written[n])]
            if not going or step + 1 == self._max_tokens:
                break
            live = [live[row] for row in going]
            mask = np.hstack([mask[going], np.eye(len(live), dtype=bool)])
            positions = [len(prompts[n]) + step for n in live]
            tokens = [written[n][-1] for n in live]
            output = self._forward(tokens, positions, mask, cache=output.cache, use_cache=True)
        return written

    def _sample(self, logits: Any, prompt: list[int], written: list[int], draw: float) -> int:
        if len(written) >= _ECHO - 1:
            seen, tail = prompt + written, written[1 - _ECHO :]
            logits[[seen[at] for at in range(_ECHO - 1, len(seen)) if seen[at + 1 - _ECHO : at] == tail]] = -torch.inf
        top = logits.topk(_TOP_K)
        odds = (top.values.double() / max(self._temperature, 1e-6)).softmax(-1).numpy()
        return int(top.indices[choose(odds[None], np.array([draw]))[0]])

    def _finished(self, written: list[int]) -> bool:
        text = self._decode(written)
        sentence_ended = len(written) > 8 and bool(_SENTENCE_END.search(text))
        return written[-1] in self._ends or "\n" in text.lstrip() or sentence_ended

    @torch.no_grad()
    def _reads_trees(self, config: Any) -> bool:
        """Whether branches stay apart, which they do not in recurrent or sliding-window layers."""
        layers = set(getattr(config, "layer_types", None) or ())
        if layers - {"attention", "full_attention"} or (not layers and getattr(config, "sliding_window", None)):
            return False
        pairs = [(self._encode(text), self._encode(" day")) for text in ("It was a cold, dark", "It is a very nice")]
        try:
            together = self._score(pairs)[1]
        except (RuntimeError, TypeError, ValueError):
            return False
        self._branches = False
        return abs(float(together - self._score(pairs[1:])[0])) < (0.01 if self.model.dtype == torch.float32 else 0.25)
