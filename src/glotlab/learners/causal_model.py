"""A pretrained causal language model of `transformers`, which gives the surprisal of each token of a text."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AutoModelForCausalLM

from glotlab.arrays import Flags, Floats, Ints, starts
from glotlab.errors import InputError
from glotlab.learners.devices import device_name
from glotlab.learners.pretrained import BATCH_SUBWORDS, batches, load_pretrained
from glotlab.text.tokens import Sentences
from glotlab.text.words import with_spaces

LONGEST_WINDOW = 2048  # A window's logits are in memory at once, so a model with a longer context gets this one.
ROWS_AT_ONCE = {"cpu": 16, "cuda": 2048}  # The logits of so many places stay in the cache while they are normalized.


class Window(NamedTuple):
    """A piece of a text that fits the model's context. Place i of `ids` predicts `ids[i + 1]`."""

    ids: list[int]  # They begin with the start token.
    skipped: int  # The places that are only context, since the window before has scored them.
    offset: int  # Where its first score goes among those of all texts.


def _fuse_gelu(config: Any) -> None:
    """GPT-2's activation is written as eight operations. torch computes the same formula in one, and much faster."""
    if getattr(config, "activation_function", None) == "gelu_new":
        config.activation_function = "gelu_pytorch_tanh"


class CausalModel:
    def __init__(self, folder: Path) -> None:
        model, self.tokenizer = load_pretrained(folder, AutoModelForCausalLM, "a causal language model", _fuse_gelu)
        config = json.loads((folder / "config.json").read_bytes())
        if "auto_map" in config and type(model).__name__ not in config.get("architectures", ()):
            raise InputError("its network is its author's own code, which glotlab never runs. Choose another model")
        if (end := self.tokenizer.eos_token_id) is None and (end := self.tokenizer.sep_token_id) is None:
            raise InputError("its tokenizer has no end token. Set its eos_token, and save it with save_pretrained")
        # A model without a start token has learned that a text begins after the end of the one before.
        candidates = self.tokenizer.bos_token_id, self.tokenizer.cls_token_id, end
        self.start: int = next(token for token in candidates if token is not None)
        self.end: int = end
        self.device = device_name("auto")
        self.model = model.to(self.device)
        self.context: int = min(LONGEST_WINDOW, getattr(model.config, "max_position_embeddings", 0) or LONGEST_WINDOW)
        self.vocab_size: int = len(model.get_input_embeddings().weight)
        self._check_causal()

    def _check_causal(self) -> None:
        """transformers also loads a masked model as a causal one, which then sees the token that it is to predict."""
        ids = torch.tensor([[0, 1, 2], [0, 1, 3]], device=self.device)
        with torch.inference_mode():
            first, second = self.model(input_ids=ids, use_cache=False).logits[:, :2].log_softmax(-1)
        if self.model.config.is_encoder_decoder or not torch.allclose(first, second, atol=1e-4):
            raise InputError("it sees later tokens, as BERT does. Give a causal model, such as openai-community/gpt2")

    def encode(self, texts: Sequence[str]) -> tuple[Sentences, Ints]:
        """The texts' tokens, and the number of each token's word. A text has one space between its words."""
        encoded = self.tokenizer(
            list(map(with_spaces, texts)),
            add_special_tokens=False,
            split_special_tokens=True,  # Text that looks like a special token stays text.
            return_offsets_mapping=True,
            verbose=False,
        )
        words, before = [], 0
        for text, offsets in zip(texts, encoded["offset_mapping"], strict=True):
            # A token that starts at a space belongs to the word after it.
            spaces = [end - 1 for end in accumulate(len(word) + 1 for word in text.split(" "))][:-1]
            words.append(before + np.searchsorted(spaces, [begin for begin, _ in offsets], side="right"))
            before += len(spaces) + 1
        ids = np.array([token for own in encoded["input_ids"] for token in own], int)
        if (largest := max(ids.max(initial=0), self.start, self.end)) >= self.vocab_size:
            raise InputError(f"the tokenizer gives the id {largest}, which the model lacks. Save its own beside it")
        return Sentences(ids, np.array(list(map(len, words)))), np.concatenate(words)

    @cached_property
    def word_starts(self) -> Flags:
        """A mask of the tokens that begin with a space. Tokenizers write that in many ways, so each is decoded."""
        backend, size = self.tokenizer.backend_tokenizer, min(len(self.tokenizer), self.vocab_size)
        before = backend.encode("a", add_special_tokens=False).ids
        length = len(backend.decode(before, skip_special_tokens=False))
        decoded = backend.decode_batch([[*before, token] for token in range(size)], skip_special_tokens=False)
        mask = np.zeros(self.vocab_size, bool)
        mask[:size] = [text[length : length + 1] == " " for text in decoded]
        for number, token in self.tokenizer.added_tokens_decoder.items():
            if number < size and token.lstrip and not token.special:  # A marker, which takes in the space before it.
                mask[number] = True
        return mask

    def score(
        self, text: Sentences, advance: Callable[[int], None], *, boundaries: bool
    ) -> tuple[Floats, Floats | None]:
        """The surprisal of each text's tokens and then of its end token, and in each place that of a word boundary.

        A boundary is any token that begins a word, or the end token. Without `boundaries`, None stands for theirs.
        `advance` gets each batch's number of places.
        """
        windows = sorted(self._windows(text))  # So a score never depends on the order of the texts.
        nats = np.empty((3, int((text.lengths + 1).sum())))
        # Places with the same tokens before them have the same logits, as have most of a minimal pair's. Each such
        # context is numbered when it is first met, and only there are its logits computed.
        context_numbers: dict[tuple[int, int], int] = {}
        contexts: list[int] = []  # For each place that is scored: its context, its token, and where its score goes.
        targets: list[int] = []
        slots: list[int] = []
        plan = []  # For each batch, its windows and the places in them that have a new context.
        for batch in batches([len(window.ids) - 1 for window in windows], BATCH_SUBWORDS[self.device]):
            new = []
            for row, (ids, skipped, offset) in enumerate(map(windows.__getitem__, batch)):
                context = -1 - offset if skipped else -1  # A later window shares no context.
                for place in range(skipped, len(ids) - 1):
                    count = len(context_numbers)
                    if (context := context_numbers.setdefault((context, ids[place]), count)) == count:
                        new.append((row, place))
                    contexts.append(context)
                targets += ids[skipped + 1 :]
                slots += range(offset, offset + len(ids) - 1 - skipped)
            plan.append(([windows[number] for number in batch], new))

        by_context = np.argsort(contexts)
        context_of, target_of, slot_of = (np.array(values)[by_context] for values in (contexts, targets, slots))
        first = 0
        for own, new in plan:
            for log_probabilities in self._log_probabilities(own, new):
                scored = slice(*np.searchsorted(context_of, [first, first + len(log_probabilities)]))
                rows = torch.from_numpy(context_of[scored] - first)
                chosen = log_probabilities[rows, torch.from_numpy(target_of[scored])]
                nats[0, slot_of[scored]] = -chosen.cpu().numpy()
                if boundaries:
                    either = (log_probabilities.exp() @ self._boundary_masks).log()[rows]
                    nats[1:, slot_of[scored]] = -either.T.cpu().numpy()
                first += len(log_probabilities)
            advance(sum(len(ids) - 1 - skipped for ids, skipped, _ in own))
        if not boundaries:
            return nats[0], None

        # If a text's first word has no leading space, it begins with any token that has none.
        has_tokens = text.lengths > 0
        is_bare = ~self.word_starts[text.ids[starts(text.lengths)[has_tokens]]]
        firsts = starts(text.lengths + 1)[has_tokens][is_bare]
        nats[1, firsts] = nats[2, firsts]
        return nats[0], nats[1]

    def _windows(self, text: Sentences) -> Iterator[Window]:
        """Each later window of a long text has the start token, and then the second half of the window before."""
        pieces = np.split(text.ids, np.cumsum(text.lengths)[:-1])
        for piece, offset in zip(pieces, starts(text.lengths + 1).tolist(), strict=True):
            ids, done = [*piece.tolist(), self.end], 0
            while done < len(ids):
                begin = max(0, done - self.context // 2)
                yield Window([self.start, *ids[begin : begin + self.context]], done - begin, offset + done)
                done = begin + self.context

    @cached_property
    def _boundary_masks(self) -> torch.Tensor:
        """As [vocabulary, 2]: the tokens with a leading space, and those without. Both include the end token."""
        masks = np.column_stack([self.word_starts, ~self.word_starts])
        masks[self.start] = False
        masks[self.end] = True
        return torch.tensor(masks, dtype=torch.float32, device=self.device)

    @torch.inference_mode()
    def _log_probabilities(
        self, windows: Sequence[Window], places: Sequence[tuple[int, int]]
    ) -> Iterator[torch.Tensor]:
        """Those of the next token at these pairs of a window and a place, a few rows at a time.

        The output layer is half of a small model's work, so a hook gives it only these places. Padding needs no mask,
        since it comes after them.
        """
        if not places:
            return
        rows, columns = torch.tensor(places, device=self.device).T
        length = max(place for _, place in places) + 1
        ids = torch.tensor([(own + [self.end] * length)[:length] for own, _, _ in windows], device=self.device)
        picked = []

        def pick(module: torch.nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
            picked.append(module)
            return inputs[0][rows, columns][None], *inputs[1:]

        with self.model.get_output_embeddings().register_forward_pre_hook(pick):
            logits = self.model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False).logits
        for part in (logits[0] if picked else logits[rows, columns]).split(ROWS_AT_ONCE[self.device]):
            yield part[:, : self.vocab_size].log_softmax(-1)
