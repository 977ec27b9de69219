"""What counts as the same word, and the sentence around one."""

import bisect
import operator
import re
import unicodedata
from collections.abc import Iterable, Sequence

# Accents, the vowel points of Hebrew and Arabic, and what is not drawn. Other scripts' marks make other letters.
_IGNORED = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u0670"
    "\u00ad\u200b-\u200d\ufe00-\ufe0f]"
)
_PLAIN = dict(zip("øłđħı‘’“”‐", "oldhi''\"\"-", strict=True)) | {"æ": "ae", "œ": "oe"}  # noqa: RUF001
_HAS_PLAIN = re.compile(f"[{''.join(_PLAIN)}]")
_SENTENCE_END = re.compile(r"[.!?]+(?=\s)|[\n。！？]")  # noqa: RUF001
_FILLER = "\x1f"
"""Python takes it for a space, so it is in no word."""
_BEFORE, _AFTER = 50, 150


def folded(text: str) -> str:
    if text.isascii():
        return text.lower().replace("\0", " ")
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold().replace("\0", " "))
    return unicodedata.normalize("NFC", _HAS_PLAIN.sub(lambda letter: _PLAIN[letter[0]], bare))


def words_of(typed: str) -> list[str]:
    """An @ before a name is not part of it."""
    return list(dict.fromkeys(word.removeprefix("@") or word for word in folded(typed).split()))


def terms_of(words: Iterable[str]) -> str:
    """What FTS5 gets for these words. Its trigrams find nothing shorter than three, so such parts are filled up."""
    text = " ".join(sorted(words))
    letters, pairs = sorted(set(text)), sorted(set(map(operator.add, text, text[1:])))
    return _FILLER.join([text, *pairs, (_FILLER * 2).join([*letters, ""])])


def query_for(word: str) -> str:
    """In quotes, nothing is FTS5's syntax."""
    return '"' + word.ljust(3, _FILLER).replace('"', '""') + '"'


def score(plain: str, words: Sequence[str]) -> int:
    """How many of the words a folded text has, and one more if it has them as they were typed."""
    return sum(word in plain for word in words) + (" ".join(words) in plain)


def sentence_with(text: str, words: Sequence[str]) -> list[str]:
    """The best sentence, in parts of which every second one is a match."""
    ends = [end.end() for end in _SENTENCE_END.finditer(text)]
    sentences = (text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True))
    sentence = " ".join(max(sentences, key=lambda sentence: score(folded(sentence), words)).split())
    plain = folded(sentence)
    phrase = plain.find(" ".join(words))
    first = _place(sentence, phrase if phrase >= 0 else min((plain.find(w) for w in words if w in plain), default=0))
    start, end = max(first - _BEFORE, 0), first + max(_AFTER, *map(len, words))
    parts = _marked(sentence[start:end], words)
    parts[0] = "…" * (start > 0) + parts[0]
    parts[-1] += "…" * (end < len(sentence))
    return parts


def _marked(sentence: str, words: Sequence[str]) -> list[str]:
    longest_first = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    edges = [_place(sentence, edge) for found in re.finditer(longest_first, folded(sentence)) for edge in found.span()]
    return [sentence[start:end] for start, end in zip([0, *edges], [*edges, len(sentence)], strict=True)]


def _place(text: str, in_folded: int) -> int:
    """Folding can change a text's length."""
    if text.isascii():
        return in_folded
    return bisect.bisect_right(range(len(text) + 1), in_folded, key=lambda end: len(folded(text[:end]))) - 1
