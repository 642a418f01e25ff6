import gc
import weakref

import numpy as np

from afterwit.retrieval.embedder import RememberingEmbedder, WordsOnlyEmbedder


class CountingEmbedder(WordsOnlyEmbedder):
    texts_embedded = 0

    def embed(self, texts):
        self.texts_embedded += len(texts)
        return super().embed(texts)


def test_a_text_is_embedded_once_while_it_is_among_the_most_recent():
    counting = CountingEmbedder()
    remembering = RememberingEmbedder(counting, size=2)

    vectors = remembering.embed(["refund", "invoice", "refund"])

    assert counting.texts_embedded == 2
    assert np.array_equal(vectors, WordsOnlyEmbedder().embed(["refund", "invoice", "refund"]))
    remembering.embed(["parcel", "invoice"])
    assert counting.texts_embedded == 4


def test_no_text_is_kept():
    class Text(str):
        """Unlike a plain string, it can be watched."""

    remembering, text = RememberingEmbedder(CountingEmbedder(), size=2), Text("refund for Ines")
    watched = weakref.ref(text)

    remembering.embed([text])
    del text
    gc.collect()

    assert watched() is None
