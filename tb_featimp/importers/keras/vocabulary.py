"""Reads the words of a lookup layer or a feature column."""

import re
from collections.abc import Sequence

from tb_featimp.errors import LimitError
from tb_featimp.importers.errors import MalformedError
from tb_featimp.importers.keras.call import LayerCall
from tb_featimp.limits import MAX_VOCABULARY_WORDS
from tb_featimp.network.ops import Word

# Decoding with "surrogateescape" turns each byte that is not UTF-8 into one of these.
_UNDECODED = re.compile("[\udc80-\udcff]")
_INTEGER = re.compile(r"\s*[-+]?[0-9]{1,19}\s*")


def saved_words(call: LayerCall) -> Sequence[Word] | None:
    """Returns the words that a layer learnt with `adapt`, where the files hold them."""
    words = call.layer.state.vocabulary()
    if words and call.layer.state.saves_words_as_text and any(_UNDECODED.search(str(w)) for w in words):
        call.context.notes.append(
            f"Keras saved the vocabulary of {call.layer.name} in a Windows code page, and does not record "
            "which. Save the model again with PYTHONUTF8=1 set, or list the words in a mapping file."
        )
        return None
    return words


def words_in_file(call: LayerCall, path: str) -> list[str] | None:
    text = call.context.reader.asset(path)
    if text is None:
        return None
    return text.decode(errors="surrogateescape").replace("\r\n", "\n").removesuffix("\n").split("\n")


def as_words(words: Sequence[Word], is_text: bool) -> list[Word]:
    """Returns the words as text or as integers, since files hold both as text."""
    if len(words) > MAX_VOCABULARY_WORDS:
        raise LimitError(f"a vocabulary has more than {MAX_VOCABULARY_WORDS:,} words")
    if is_text:
        return [str(word) for word in words]
    if not all(isinstance(word, int) or _INTEGER.fullmatch(str(word)) for word in words):
        raise MalformedError("a vocabulary of integers holds something else")
    return [int(word) for word in words]
