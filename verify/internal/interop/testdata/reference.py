"""Make bundles with Python's json module, and ask pramana-verify about them.

reference.py cases FOLDER COUNT   add COUNT bundles to FOLDER, then print the
                                  reference's answer for each bundle there
reference.py large RUNS FILE      write the benchmark's bundle, from tau-bench
"""

import contextlib
import gzip
import hashlib
import io
import json
import math
import random
import struct
import sys
from collections.abc import Callable, Iterator
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

Bundle = dict[str, Any]

KEY = Ed25519PrivateKey.from_private_bytes(hashlib.sha256(b"sample key: proves nothing").digest())
OTHER_KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
PUBLIC_KEY = KEY.public_key().public_bytes_raw().hex()
SIGNED = ("from_seq", "merkle_root", "tenant_id", "to_seq", "trace_id")
LETTERS = "ab \"'\\/<&\0\b\t\n\x1f\x7f\xa0é日本\u2028\ufffd\uffff😀"

rng = random.Random(1)


def canonical(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def digest(value: object) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def tree_hash(leaves: list[bytes]) -> bytes:
    if len(leaves) == 1:
        return hashlib.sha256(b"\0" + leaves[0]).digest()
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return hashlib.sha256(b"\1" + tree_hash(leaves[:split]) + tree_hash(leaves[split:])).digest()


def text() -> str:
    return "".join(rng.choices(LETTERS, k=rng.randrange(12)))


def number() -> float:
    bits: float = struct.unpack("d", rng.randbytes(8))[0]
    near_a_boundary = rng.choice([1, 0.99999, rng.random()]) * 10.0 ** rng.randint(-7, 18)
    whole: int = rng.randint(-(10**30), 10**30) // 10 ** rng.randrange(31)
    return rng.choice([bits if math.isfinite(bits) else -0.0, near_a_boundary, whole, 12.0])


def value(depth: int = 3) -> object:
    match rng.randrange(5 if depth else 3):
        case 0:
            return text()
        case 1:
            return number()
        case 2:
            return rng.choice([None, True, False])
        case 3:
            return [value(depth - 1) for _ in range(rng.randrange(4))]
    return {text(): value(depth - 1) for _ in range(rng.randrange(5))}


def spell(item: object) -> str:
    """Write JSON with its members shuffled, and its scalars in varied forms."""
    space = rng.choice(["", "", " ", "\r\n\t"])
    if isinstance(item, dict):
        members = [f"{spell(name)}{space}:{spell(member)}" for name, member in item.items()]
        return "{" + space + ",".join(rng.sample(members, len(members))) + "}"
    if isinstance(item, list):
        return "[" + f",{space}".join(map(spell, item)) + space + "]"
    if isinstance(item, float):
        return rng.choice([repr(item), f"{item:.17e}", f"{item:.25E}"])
    return json.dumps(item, ensure_ascii=rng.random() < 0.5).replace("/", rng.choice(["/", "\\/"]))


def event(seq: int, kind: str, attrs: dict[str, str]) -> Bundle:
    return {
        "event_id": rng.randbytes(18).hex(),
        "tenant_id": "tenant",
        "trace_id": "trace",
        "agent_id": "default",
        "call_site_id": rng.randbytes(16).hex(),
        "logical_seq": str(seq),
        "vclock": "eyJkZWZhdWx0IjoxfQ==",
        "kind": kind,
        "input_hash": rng.randbytes(32).hex(),
        "ts_wall_ns": str(1_790_000_000_000_000_000 + seq),
        "attrs": attrs,
        "call_site_ordinal": "0",
    }


def sign_run(steps: list[tuple[Bundle, object]], key: Ed25519PrivateKey, prev: str = "") -> Bundle:
    blobs = {}
    for item, payload in steps:
        item["payload_ref"] = "" if payload is None else digest(payload)
        if payload is not None:
            blobs[item["payload_ref"]] = payload
        item["prev_hash"] = prev
        prev = item["this_hash"] = digest(item)
    bundle = {
        "artifact_type": "production_run",
        "format_version": 2,
        "tenant_id": text(),
        "trace_id": text(),
        "from_seq": 1,
        "to_seq": len(steps),
        "events": [item for item, _ in steps],
        "blobs": blobs,
        "merkle_root": tree_hash([bytes.fromhex(item["this_hash"]) for item, _ in steps]).hex(),
        "signer_public_key_hex": key.public_key().public_bytes_raw().hex(),
    }
    return bundle | {
        "signature_hex": key.sign(canonical({name: bundle[name] for name in SIGNED})).hex()
    }


def random_run(key: Ed25519PrivateKey) -> Bundle:
    steps = []
    for seq in range(rng.randint(1, 9)):
        attrs = rng.choice(
            [{"tool": text()}, {"reason": "run_summary", "undeclared_gaps": str(rng.randrange(4))}]
        )
        extra = {text(): value(1) for _ in range(rng.randrange(2))}
        steps.append(
            (
                event(seq, rng.choice(["LLM_CALL", "TOOL_EXEC", "CAPTURE_GAP", text()]), attrs)
                | extra,
                value(),
            )
        )
    return sign_run(steps, key, rng.choice(["", "", digest(0)]))


def random_comparison(key: Ed25519PrivateKey) -> Bundle:
    content = {
        "artifact_type": "model_diff_comparison",
        "format_version": 3,
        "change_id": text() or None,
        "bucket_counts": {
            name: rng.randrange(3) for name in ("behavioural", "cosmetic", "halted", "not_called")
        },
        rng.choice(["per_trace", "events", "blobs"]): value(),
    }
    return content | {
        "content_hash": digest(content),
        "signature_hex": key.sign(bytes.fromhex(digest(content))).hex(),
        "signer_public_key_hex": key.public_key().public_bytes_raw().hex(),
    }


def places(item: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each container within item, with each of its keys."""
    if isinstance(item, dict | list):
        for key in list(item) if isinstance(item, dict) else range(len(item)):
            yield item, key
            yield from places(item[key])


def mutate(bundle: Bundle) -> str:
    """Change the bundle at random, and return the kind of change."""
    top = [
        (bundle, name) for name in bundle if name not in ("artifact_type", "signer_public_key_hex")
    ]
    holder, key = rng.choice(
        rng.choice([top, [place for place in places(bundle) if place[0] is not bundle]])
    )
    kind = rng.choice(
        ["intact"] * 5 + ["replace", "delete", "alter", "insert"] * 2 + ["version", "nosigner"]
    )
    kind = rng.choice([kind] * 9 + ["signer", "orphan", "twice"])
    match kind:
        case "replace":
            holder[key] = value(1)
        case "delete":
            del holder[key]
        case "alter":
            old = holder[key]
            holder[key] = old[:-1] + rng.choice("01") if isinstance(old, str) else [old]
        case "insert" if isinstance(holder, list):
            holder.insert(key, rng.choice(holder))
        case "insert":
            holder["added"] = value(1)
        case "version":
            bundle["format_version"] = rng.choice([1, 2, 2.0, 3, 3.0, 4])
        case "nosigner":
            bundle["signer_public_key_hex"] = rng.choice([None, ""])
        case "signer":
            bundle["signer_public_key_hex"] = digest(1)
        case "orphan" if "merkle_root" in bundle:
            bundle["blobs"][digest("an orphan")] = "an orphan"
        case "orphan":
            return "intact"
    return kind


def write_cases(folder: Path, count: int) -> None:
    for i in range(count):
        foreign = rng.random() < 0.05
        bundle = rng.choice([random_run] * 3 + [random_comparison])(OTHER_KEY if foreign else KEY)
        kind = rng.choice(["foreign", "nosigner"]) if foreign else mutate(bundle)
        if foreign and kind == "nosigner":
            del bundle["signer_public_key_hex"]
        spelled = spell(bundle)
        if kind == "twice":
            spelled = '{"format_version":7,' + spelled[1:]
        (folder / f"{kind}-{i}.json").write_bytes(spelled.encode())


def ask(command: Callable[[], object], path: Path) -> dict[str, object]:
    """Run the reference's command in this process. A crash has exit code -1."""
    sys.argv = ["pramana-verify", str(path), "--pubkey", PUBLIC_KEY]
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        try:
            code = command()
        except SystemExit as stop:
            code = stop.code
        except (TypeError, ValueError, AttributeError, KeyError):
            code = -1
    return {"file": path.name, "exit": code or 0, "output": output.getvalue()}


def write_large(runs: Path, path: Path) -> None:
    messages = [
        message for run in json.loads(gzip.decompress(runs.read_bytes())) for message in run["traj"]
    ]
    messages = [message for message in messages if message["role"] != "system"]
    steps: list[tuple[Bundle, object]] = []
    for seq in range(50_000):
        first, second, third = (messages[(3 * seq + i) % len(messages)] for i in range(3))
        payload = {"input": {"messages": [first, second], "turn": seq}, "output": third}
        steps.append((event(seq, "LLM_CALL", {"model": "gpt-4o", "latency_ms": "412"}), payload))
    with path.open("w", encoding="utf-8") as file:
        json.dump(sign_run(steps, KEY), file, indent=2)


def main() -> None:
    match sys.argv[1:]:
        case ["cases", folder, count]:
            write_cases(Path(folder), int(count))
            command = entry_points(group="console_scripts")["pramana-verify"].load()
            print(json.dumps([ask(command, path) for path in sorted(Path(folder).iterdir())]))
        case ["large", runs, path]:
            write_large(Path(runs), Path(path))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
