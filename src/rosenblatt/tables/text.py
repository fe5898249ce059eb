"""Text as a bag of hashed words and pairs of words, which keeps no vocabulary."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from rosenblatt.maths.ops import Tensor

# Scripts without spaces (Thai to Khmer, kana, Han) and symbols go a character at a time, and the
# pairs of those stand in for their words. Accents and vowel signs belong to the word they are in.
_ALONE = "\u0e00-\u109f\u1780-\u17ff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f300-\U0003ffff"
_LETTER, _MARK = rf"[^\W_{_ALONE}]", "[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0970-\u0dff]"
WORD = re.compile(f"{_LETTER}+(?:{_MARK}{_LETTER}*+)*+|[{_ALONE}!?]")
_ASCII = bytes(code if WORD.match(chr(code)) else ord(" ") for code in range(256)).lower()
_SEVERAL = re.compile(rf"\S[\s,;|]+\S|[{_ALONE}]{{2}}")
_FEWEST_TEXTS = 30  # with fewer, each can be learnt as a level
_EXAMINED = 2000
_BUCKETS = (2**10, 2**18)


def words(text: str) -> list[str]:
    """The words that a model reads in a text."""
    if not text.isascii():
        return WORD.findall(text.casefold())
    plain = text.encode().translate(_ASCII).decode()  # several times quicker
    return plain.replace("!", " ! ").replace("?", " ? ").split()


@lru_cache(2**18)
def murmur3(word: str) -> int:
    """Appleby's 32-bit MurmurHash3 of the UTF-8 bytes, with seed 0, which onnxruntime has too."""

    def rotated(value: int, bits: int) -> int:
        value &= 0xFFFFFFFF
        return value << bits | value >> (32 - bits)

    data, state = word.encode(errors="replace"), 0
    for start in range(0, len(data), 4):
        block = int.from_bytes(data[start : start + 4], "little")
        state ^= rotated(block * 0xCC9E2D51, 15) * 0x1B873593
        if start + 4 <= len(data):
            state = rotated(state, 13) * 5 + 0xE6546B64
    state = (state ^ len(data)) & 0xFFFFFFFF
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        state = (state ^ state >> shift) * factor & 0xFFFFFFFF
    return state ^ state >> 16


def pair_hash(first: Tensor, second: Tensor) -> Tensor:
    return first * 1_000_003 + second


def bag_of_words(texts: Sequence[str], buckets: int) -> Any:
    """CSR (texts, buckets): each word and pair counts one over the root of their number."""
    from scipy import sparse

    split = list(map(words, texts))
    counts = np.fromiter(map(len, split), np.int64, len(split))
    hashes = np.fromiter(map(murmur3, chain.from_iterable(split)), np.int64, counts.sum())
    # Each word, then its pair with the next, but for the last word of a text.
    tokens = np.column_stack([hashes, pair_hash(hashes, np.roll(hashes, -1))]).ravel() % buckets
    tokens, sizes = (
        np.delete(tokens, 2 * counts.cumsum()[counts > 0] - 1),
        np.maximum(2 * counts - 1, 0),
    )
    values = np.repeat(np.maximum(sizes, 1).astype(np.float32) ** -0.5, sizes)
    index = sparse.get_index_dtype(maxval=max(len(tokens), buckets))
    starts = np.append(0, sizes.cumsum()).astype(index)
    return sparse.csr_array((values, tokens.astype(index), starts), (len(texts), buckets))


def text_features(bag: Any, weights: np.ndarray) -> np.ndarray:
    """(texts, 1 + scores): the root of the number of tokens, and the scores."""
    return np.column_stack([np.diff(bag.indptr) ** 0.5, bag @ weights])


def _spread_over(counts: Mapping[str, int]) -> list[str]:
    """Some of the different texts, whatever order the rows came in."""
    texts = sorted(filter(None, counts))
    return texts[:: -(-len(texts) // _EXAMINED) or 1]


def is_text(counts: Mapping[str, int]) -> bool:
    """Whether cells are made of several words that recur in other cells, as those of IDs do not."""
    texts = _spread_over(counts)
    if len(texts) < _FEWEST_TEXTS or sum(map(bool, map(_SEVERAL.search, texts))) < 0.3 * len(texts):
        return False
    each = [{word for word in words(text[:500]) if not re.search(r"\d", word)} for text in texts]
    seen = Counter(chain.from_iterable(each))
    telling = {word for word, count in seen.items() if 1 < count < 0.95 * len(texts)}
    return sum(not telling.isdisjoint(own) for own in each) >= 0.5 * len(texts)


def bucket_count(counts: Mapping[str, int]) -> int:
    """A power of two, near the number of different tokens."""
    texts = _spread_over(counts)
    tokens = 2 * len(counts) * sum(len(words(text)) for text in texts) / max(len(texts), 1)
    return int(np.clip(2 ** int(tokens).bit_length(), *_BUCKETS))
