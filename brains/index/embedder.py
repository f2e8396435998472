"""Embedding: the local model, an ONNX sentence encoder, and the queue of texts that wait for it."""

import hashlib
import os
import subprocess
import sys
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np

from brains.errors import Unavailable
from brains.index.terms import split_identifier, words
from brains.index.vectors import Vector, quantized

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENS_READ = 128
_CHARACTERS_READ = 16 * _TOKENS_READ
_DOWNLOAD_TIMEOUT_S = 900

_Key = TypeVar("_Key")
_Job = TypeVar("_Job")


class Embedder(Protocol):
    @property
    def identity(self) -> str:
        """Equal for two embedders only if their vectors can be compared."""

    def embed(self, text: str) -> Vector: ...


class OnnxEmbedder:
    """Mean-pooled token vectors. Each call runs on its caller's thread, and calls may overlap."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        """Loads a folder, or a model of the Hugging Face hub, which it downloads if need be."""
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
            self.identity = hashlib.file_digest(file, "sha256").hexdigest()[:32]

    def embed(self, text: str) -> Vector:
        readable = text[:_CHARACTERS_READ].encode(errors="replace").decode()
        encoding = self._tokenizer.encode(readable, padding=None, truncation=self._truncation)
        ids = np.array([encoding.ids], np.int64)
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        tokens = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        return quantized(tokens[0].mean(axis=0))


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
