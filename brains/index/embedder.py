"""Embedding: the local model, an ONNX sentence encoder, and the queue of texts that wait for it."""

import hashlib
import os
import subprocess
import sys
import threading
import unicodedata
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from brains.errors import Unavailable
from brains.index.terms import STOP_WORDS, split_identifier, words
from brains.index.vectors import Vector, quantized

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENS_READ = 128
_CHARACTERS_READ = 16 * _TOKENS_READ
_DOWNLOAD_TIMEOUT_S = 900

_TOKENS_OF_A_SCRIPT = 750  # a model that has fewer has at most its alphabet
_WORDS_TO_JUDGE = 4
_LEAST_KNOWN = 0.4  # the share of a text's letters that stand in words which the model has whole
_READING_VERSION = 2  # raise it when a text would get another vector from the same weights

_Key = TypeVar("_Key")
_Job = TypeVar("_Job")


class Embedder(Protocol):
    @property
    def identity(self) -> str:
        """Equal for two embedders only if their vectors can be compared."""

    def embed(self, text: str) -> Vector:
        """All zeros for a text that the model cannot read. That counts as having no vector."""


class Vocabulary:
    """What a model can read, judged from its tokenizer.

    A model spells out what it never learned, letter by letter or in scraps. All such texts then
    get much the same vector, so any two of them would look related.
    """

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        tokens = (tokenizer.decode([id]) for id in range(tokenizer.get_vocab_size()))
        counts = Counter(script for token in tokens for script in set(map(_script, token)))
        self._scripts = {script for script, n in counts.items() if n >= _TOKENS_OF_A_SCRIPT} | {""}
        self._has_one_language = self._scripts == {"LATIN", ""}
        self._knows = lru_cache(4096)(self._is_one_token)

    def readable_part(self, text: str) -> str | None:
        """The text less the scripts that the model lacks. None if it cannot read most of it."""
        if not (text.isascii() and "LATIN" in self._scripts):
            known = "".join(c if _script(c) in self._scripts else " " for c in text)
            if 2 * _weight(known) < _weight(text):
                return None
            text = known
        return None if self._has_one_language and self._is_foreign(text) else text

    def _is_foreign(self, text: str) -> bool:
        """Jargon is unknown words too, but it comes in short queries or between common words."""
        found = [word for word in text.lower().split()[:_TOKENS_READ] if word.isalpha()]
        if len(found) < _WORDS_TO_JUDGE or any(len(w) > 2 and w in STOP_WORDS for w in found):
            return False
        known = sum(len(word) for word in found if self._knows(word))
        return known < _LEAST_KNOWN * sum(map(len, found))

    def _is_one_token(self, word: str) -> bool:
        ids = self._tokenizer.encode(f" {word}", add_special_tokens=False, padding=None).ids
        return len(ids) == 1 and self._tokenizer.decode(ids).strip() == word


@lru_cache(4096)
def _script(character: str) -> str:
    """As in LATIN, CYRILLIC or CJK. Empty for what is not a letter."""
    return unicodedata.name(character, "?").partition(" ")[0] if character.isalpha() else ""


def _weight(text: str) -> int:
    """How much the letters say. In bytes, since a Chinese character says more than a Latin one."""
    return len("".join(filter(str.isalpha, text)).encode())


class OnnxEmbedder:
    """Mean-pooled token vectors. Each call runs on its caller's thread, and calls may overlap."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        """Loads a folder, or a model of the Hugging Face hub, which it downloads if need be."""
        require_runtime()
        folder = Path(model).expanduser()
        if folder.is_dir():
            self._load(folder)
            return
        try:
            self._load(_from_hub(model))
        except Unavailable:
            self._load(_from_hub(model, "--download"))

    def _load(self, folder: Path) -> None:
        # Its official builds report home unless this is set before they load.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
        if weights is None:
            raise Unavailable(f"{folder} holds no ONNX model.", f"Expected one of {_WEIGHTS}.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 3
        try:
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
        except Exception as error:  # neither library has a base class for its errors
            raise Unavailable(f"The model in {folder} cannot be loaded: {error}") from error
        self._truncation = Truncation(_TOKENS_READ)
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        with weights.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
        self.identity = f"{digest}-{_READING_VERSION}"
        self._vocabulary = Vocabulary(self._tokenizer)
        self._no_vector = np.zeros_like(self._run(""))

    def embed(self, text: str) -> Vector:
        start = text[:_CHARACTERS_READ].encode(errors="replace").decode()
        readable = self._vocabulary.readable_part(start)
        return self._no_vector if readable is None else self._run(readable)

    def _run(self, text: str) -> Vector:
        encoding = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        ids = np.array([encoding.ids], np.int64)
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        tokens = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        return quantized(tokens[0].mean(axis=0))


def require_runtime() -> None:
    """Gardener is installed without ONNX Runtime on platforms for which that has no wheel."""
    if find_spec("onnxruntime") is None:
        raise Unavailable(
            "ONNX Runtime is not installed, so no model can run.",
            "Install onnxruntime if there is one for this platform, or set [embedding] enabled = "
            "false.",
        )


def _from_hub(model: str, *flags: str) -> Path:
    """Asks a short-lived process, so that the hub's client does not stay in the daemon's memory."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "brains.index.hub", model, *flags],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_DOWNLOAD_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired as error:
        raise Unavailable(f"The download of {model} did not finish.") from error
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise Unavailable(
            f"The model {model} cannot be had: {cause}",
            "Check the network, or name a folder in [embedding] model.",
        )
    return Path(done.stdout.strip())


class EmbedQueue(Generic[_Key, _Job]):
    """The texts that still lack a vector, as jobs under a key each. Safe in any thread.

    A lower priority goes first. Within one, the oldest job does, unless `newest_first`.
    """

    def __init__(self, *, newest_first: bool = False) -> None:
        self._newest_first = newest_first
        self._lock = threading.Lock()
        self._by_priority: dict[int, OrderedDict[_Key, tuple[_Job, int]]] = {}
        self._texts = 0

    def __len__(self) -> int:
        """The number of texts, of which a job may have several."""
        return self._texts

    def jobs(self) -> list[_Job]:
        with self._lock:
            return [job for queue in self._by_priority.values() for job, _ in queue.values()]

    def put(self, key: _Key, job: _Job, *, texts: int = 1, priority: int = 0) -> None:
        """Adds a job, or replaces the one under this key, which must have the same priority."""
        with self._lock:
            queue = self._by_priority.setdefault(priority, OrderedDict())
            replaced = queue.get(key)
            queue[key] = job, texts
            self._texts += texts - (replaced[1] if replaced else 0)
            if self._newest_first and not replaced:
                queue.move_to_end(key, last=False)

    def discard(self, key: _Key, job: _Job | None = None) -> None:
        """With `job`, only if no other has taken its place meanwhile."""
        with self._lock:
            for queue in self._by_priority.values():
                if key in queue and (job is None or queue[key][0] is job):
                    self._texts -= queue.pop(key)[1]

    @contextmanager
    def next(self) -> Iterator[_Job | None]:
        """The first job, if any. It stays queued until it is discarded.

        If the block raises it goes to the back, so that one bad text does not hold up the rest.
        """
        with self._lock:
            queue = next((each for _, each in sorted(self._by_priority.items()) if each), None)
            first = next(iter(queue.items())) if queue else None
        if queue is None or first is None:
            yield None
            return
        key, (job, _) = first
        try:
            yield job
        except Exception:
            with self._lock, suppress(KeyError):
                queue.move_to_end(key)
            raise


def as_words(text: str) -> str:
    """Code as a model of English reads it best: identifiers split, and punctuation dropped."""
    return " ".join(part for word in words(text) for part in split_identifier(word))
