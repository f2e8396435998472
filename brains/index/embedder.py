"""A local embedding model: an ONNX sentence encoder and its tokenizer."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path
from typing import Protocol

import numpy as np

from brains.errors import Unavailable
from brains.index.vectors import Vector, quantized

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
