"""Run by semble's Python: saves its model to a folder or, if that cannot be had, a stand-in.

The stand-in is MiniLM's table of input embeddings. It is good for timing, and for nothing else.
"""

import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from model2vec import StaticModel
from safetensors.numpy import load_file
from tokenizers import Tokenizer

_DONOR = "sentence-transformers/all-MiniLM-L6-v2"
_WIDTH = 256

name, folder = sys.argv[1], Path(sys.argv[2])
try:
    StaticModel.from_pretrained(name).save_pretrained(folder)
except Exception as error:
    print(f"{name} cannot be had ({type(error).__name__}); using a stand-in.", file=sys.stderr)
    table = load_file(hf_hub_download(_DONOR, "model.safetensors"))
    tokenizer = Tokenizer.from_file(hf_hub_download(_DONOR, "tokenizer.json"))
    tokenizer.no_padding()
    vectors = table["embeddings.word_embeddings.weight"][:, :_WIDTH].copy()
    StaticModel(vectors, tokenizer, normalize=True).save_pretrained(folder)
    (folder / "stand-in").touch()
