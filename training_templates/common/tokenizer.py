"""Turns documents into tokens, with a tokenizer from the model hub or a file, or one token for each byte."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from common.folders import locate
from common.jsonl import DataError


@dataclass(frozen=True)
class DocumentTokenizer:
    backend: Tokenizer
    end_of_text: str

    @classmethod
    def load(cls, name: str, end_of_text: str) -> Self:
        """`name` is "bytes", the path of a tokenizer.json, or a model on the Hugging Face Hub."""
        if name == "bytes":
            backend = _one_token_for_each_byte(end_of_text)
        else:
            try:
                is_file = name.endswith(".json")
                backend = (
                    Tokenizer.from_file(str(locate(name))) if is_file else Tokenizer.from_pretrained(name)
                )
            except Exception as error:  # tokenizers raises the bare class
                raise DataError(f"Cannot load the tokenizer {name}: {error}") from None
        if backend.token_to_id(end_of_text) is None:
            special = ", ".join([t.content for t in backend.get_added_tokens_decoder().values()][:5])
            raise DataError(f"{name} has no token {end_of_text}. Set end_of_text to one such as: {special}")
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True  # A document's own "<|endoftext|>" is then just text.
        return cls(backend, end_of_text)

    @property
    def end_id(self) -> int:
        return int(self.backend.token_to_id(self.end_of_text))

    @property
    def size(self) -> int:
        return int(self.backend.get_vocab_size())

    def fingerprint(self) -> str:
        return hashlib.sha256((self.backend.to_str() + self.end_of_text).encode()).hexdigest()

    def encode(self, documents: list[str]) -> list[list[int]]:
        """The tokens of each, with the end token after them."""
        encodings = self.backend.encode_batch_fast(documents, add_special_tokens=False)
        return [[*encoding.ids, self.end_id] for encoding in encodings]

    def save(self, folder: Path) -> None:
        """As `AutoTokenizer` reads it."""
        from transformers import PreTrainedTokenizerFast  # slow to import, and only training saves

        backend = Tokenizer.from_str(self.backend.to_str())
        backend.post_processor = None  # training saw no tokens of its own, such as T5's after each prompt
        PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=self.end_of_text).save_pretrained(folder)


def _one_token_for_each_byte(end_of_text: str) -> Tokenizer:
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(alphabet)}, merges=[]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([end_of_text])
    return tokenizer
