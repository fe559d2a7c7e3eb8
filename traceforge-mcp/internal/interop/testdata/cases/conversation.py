"""Send a recorded conversation's requests again, perhaps through a cassette of vcrpy's.

Usage: conversation.py FILE [CASSETTE]. FILE holds the messages. It uses only the
standard library's client, so that the program's own time hides nothing.
"""

import contextlib
import json
import os
import sys
import urllib.request
from pathlib import Path

messages = json.loads(Path(sys.argv[1]).read_text())
cassette = contextlib.nullcontext()
if len(sys.argv) > 2:
    import vcr

    cassette = vcr.use_cassette(sys.argv[2], match_on=["method", "path", "body"])

with cassette:
    for i, message in enumerate(messages):
        if message["role"] == "assistant":
            body = json.dumps({"model": "gpt-4o", "messages": messages[:i]})
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            request = urllib.request.Request(
                url, body.encode(), {"Content-Type": "application/json"}
            )
            with urllib.request.urlopen(request) as response:
                assert json.load(response)["choices"][0]["message"] == message
