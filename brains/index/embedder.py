"""A local embedding model: an ONNX sentence encoder and its tokenizer."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from brains.errors import Unavailable
from brains.files.roots import FileKey
from brains.index.search import IndexedFile, Role
from brains.index.terms import split_identifier, words
from brains.index.vectors import Vector, Vectors, quantized

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENS_READ = 128
_CHARACTERS_READ = 16 * _TOKENS_READ
_DOWNLOAD_TIMEOUT_S = 900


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


# MERGED Which chunks still lack a vector, and what the model is shown of them.


class EmbedJob(NamedTuple):
    entry: IndexedFile
    keys: dict[int, int]  # passage keys, by the chunk's place in its file


class EmbedQueue:
    """The project's own source comes first and, within a role, the file that changed last."""

    def __init__(self) -> None:
        self._by_role: list[dict[FileKey, EmbedJob]] = [{} for _ in Role]
        self.count = 0

    def expect(self, entry: IndexedFile) -> None:
        keys = dict(enumerate(memoryview(entry.passage_keys).cast("q")))
        if keys:
            self._by_role[entry.role][entry.key] = EmbedJob(entry, keys)
            self.count += len(keys)

    def forget(self, key: FileKey) -> None:
        for owing in self._by_role:
            if owed := owing.pop(key, None):
                self.count -= len(owed.keys)

    def next(self) -> EmbedJob | None:
        return next((next(reversed(owing.values())) for owing in self._by_role if owing), None)

    def fill(
        self, entries: Iterable[IndexedFile], found: Mapping[int, bytes], vectors: Vectors
    ) -> None:
        """Files the vectors that were found under the slots of these entries."""
        slots, rows = [], []
        for entry in entries:
            owed = self._by_role[entry.role].get(entry.key)
            if owed is None or owed.entry is not entry:
                continue
            for place in [place for place, key in owed.keys.items() if key in found]:
                slots.append(entry.first_slot + place)
                rows.append(found[owed.keys.pop(place)])
            if not owed.keys:
                del self._by_role[entry.role][entry.key]
        vectors.add(slots, rows)
        self.count -= len(slots)


def as_words(text: str) -> str:
    """Code as a model of English reads it best: identifiers split, and punctuation dropped."""
    return " ".join(part for word in words(text) for part in split_identifier(word))
