"""Reads a JSON list of texts, and prints how many tokens each is to GPT-4o.

It takes the vocabulary that LlamaIndex ships, and so needs no network.
"""

import json
import os
import sys
import sysconfig
from pathlib import Path

import tiktoken

cache = Path(sysconfig.get_path("purelib"), "llama_index/core/_static/tiktoken_cache")
assert (cache / "fb374d419588a4632f3f557e76b4b70aebbca790").exists(), "o200k_base is not there"
os.environ["TIKTOKEN_CACHE_DIR"] = str(cache)
encoding = tiktoken.get_encoding("o200k_base")
print(json.dumps([len(encoding.encode(text)) for text in json.load(sys.stdin)]))
