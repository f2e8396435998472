"""Prints the folder of a model in the Hugging Face cache: `python -m brains.index.hub NAME`.

It uses the network only with `--download`, which also replaces a damaged copy.
"""

import os
import sys
from pathlib import Path

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx")


def locate(model: str, *, download: bool) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    def fetch(name: str) -> str:
        return hf_hub_download(model, name, local_files_only=not download, force_download=download)

    folder = Path(fetch("tokenizer.json")).parent
    for name in _WEIGHTS:
        try:
            fetch(name)
        except EntryNotFoundError:
            continue
        return folder
    raise FileNotFoundError(f"it has none of {', '.join(_WEIGHTS)}")


if __name__ == "__main__":
    try:
        print(locate(sys.argv[1], download="--download" in sys.argv[2:]))
    except Exception as error:
        sys.exit(" ".join(str(error).split()))
