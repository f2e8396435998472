"""Whether the embedding model is here, and loads."""

import sys
from pathlib import Path

from brains.errors import Unavailable
from brains.index import hub
from brains.index.embedder import OnnxEmbedder
from gardener.cli.checkups.finding import Diagnosis, editing, quoted
from gardener.home import Home
from gardener.settings import EmbeddingSettings


def check(embedding: EmbeddingSettings, home: Home) -> Diagnosis:
    if not embedding.enabled:
        return Diagnosis("model", "ok", "It is turned off: recall ranks by keywords.")
    name, folder = embedding.model, Path(embedding.model).expanduser()
    remedy = f"{editing(home.settings)}  # [embedding] model"
    if not folder.is_dir():
        if name.startswith(("/", "~", ".")):
            return Diagnosis("model", "problem", f"There is no folder {folder}.", remedy)
        download = f"{quoted(sys.executable)} -m {hub.__name__} {quoted(name)} --download"
        try:
            folder, remedy = hub.locate(name, download=False), download
        except ValueError:
            return Diagnosis("model", "problem", f"{name} is no folder or hub name.", remedy)
        except OSError:
            message = f"{name} is not downloaded yet. Until it is, recall ranks by keywords."
            return Diagnosis("model", "note", message, download)
    try:
        OnnxEmbedder(str(folder)).embed("a trial")
    except Unavailable as error:
        return Diagnosis("model", "problem", error.message, remedy)
    return Diagnosis("model", "ok", f"{name} loads.")
