#!/usr/bin/env python3
"""Counts the same texts with Holdfast and with tiktoken, and compares the counts and the speed.

Exits with 1 if a count differs. Needs the `tiktoken` package, and no network.
"""

import argparse
import base64
import json
import os
import random
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from unittest import mock

import tiktoken
from tiktoken_ext import openai_public

ENCODINGS = ("o200k_base", "cl100k_base")
ROUNDS = 3
SURROGATES = range(0xD800, 0xE000)


def load_encoding(name: str, folder: Path) -> tiktoken.Encoding:
    """Gives tiktoken's own definition of the encoding, with the ranks read from `folder`."""
    lines = (folder / f"{name}.tiktoken").read_text().splitlines()
    ranks = {
        base64.b64decode(token): int(rank) for token, rank in map(str.split, lines)
    }
    with mock.patch.object(openai_public, "load_tiktoken_bpe", return_value=ranks):
        return tiktoken.Encoding(**openai_public.ENCODING_CONSTRUCTORS[name]())


def cjk_sentences(encoding: tiktoken.Encoding, dice: random.Random) -> str:
    """Strings together the vocabulary's CJK words, the frequent ones more often."""
    tokens = (encoding.decode([rank]) for rank in range(199_998))
    words = [word for word in tokens if all("\u3040" <= c <= "\u9fff" for c in word)]
    weights = [1 / (place + 10) for place in range(len(words))]
    drawn = dice.choices(words, weights, k=150_000)
    return "".join(word + ("\u3002" if dice.random() < 0.1 else "") for word in drawn)


def random_unicode(dice: random.Random) -> str:
    """Puts every code point beside characters that the split patterns tell apart."""
    codes = [code for code in range(sys.maxunicode + 1) if code not in SURROGATES]
    dice.shuffle(codes)
    neighbours = ["", "a", "A", "?t", "'s", "'", "1", " ", "  ", "\n", "/", "\u4e2d"]
    return "".join(chr(code) + dice.choice(neighbours) for code in codes)


def built_in_texts(encoding: tiktoken.Encoding) -> dict[str, str]:
    dice = random.Random(1)
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    emoji = [chr(code) for code in range(0x1F300, 0x1F650)]
    return {
        "prose": "".join(topics.values()),
        "code": "".join(path.read_text("utf-8") for path in modules)[:2_000_000],
        "cjk": cjk_sentences(encoding, dice),
        "emoji": "".join(
            dice.choice(emoji) + dice.choice(["", "", " "]) for _ in range(250_000)
        ),
        "every-code-point": random_unicode(dice),
    }


def time_holdfast(microbench: Path, text: str) -> Iterator[tuple[int, float]]:
    """Yields the count and the CPU seconds for each encoding."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "text").write_bytes(text.encode())
        options = ["--benchmark_filter=count_file", "--benchmark_min_time=0.05"]
        output = subprocess.check_output(
            [microbench, *options, "--benchmark_format=json"],
            env=os.environ | {"HOLDFAST_TOKEN_TEXTS": folder},
        )
    results = {result["name"]: result for result in json.loads(output)["benchmarks"]}
    for name in ENCODINGS:
        result = results[f"count_file/{name}/text"]
        yield int(result["tokens"]), result["cpu_time"] / 1e9


def time_tiktoken(encoding: tiktoken.Encoding, text: str) -> tuple[int, float]:
    start = time.process_time()
    count = len(encoding.encode_ordinary(text))
    return count, time.process_time() - start


def compare(
    microbench: Path, encodings: list[tiktoken.Encoding], name: str, text: str
) -> bool:
    """Prints a row for each encoding. The sides take turns; best times stand."""
    rounds = [
        (
            list(time_holdfast(microbench, text)),
            [time_tiktoken(each, text) for each in encodings],
        )
        for _ in range(ROUNDS)
    ]
    megabytes = len(text.encode()) / 1e6
    equal = True
    for index, encoding in enumerate(ENCODINGS):
        our_count, our_time = min(ours[index] for ours, _ in rounds)
        their_count, their_time = min(theirs[index] for _, theirs in rounds)
        equal &= our_count == their_count
        verdict = "equal" if our_count == their_count else f"tiktoken: {their_count}"
        print(
            f"{name:18} {encoding:12} {megabytes / our_time:13.0f} {megabytes / their_time:13.1f}"
            f" {their_time / our_time:6.1f}x {our_count:9} {verdict}",
            flush=True,
        )
    return equal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files", nargs="*", type=Path, help="UTF-8 texts; default: built-in ones"
    )
    parser.add_argument(
        "--microbench", type=Path, default=Path("build/holdfast-microbench")
    )
    parser.add_argument(
        "--vocabularies",
        type=Path,
        default=Path("build/vocabularies/package/data"),
        help="the folder of the .tiktoken files",
    )
    arguments = parser.parse_args()

    encodings = [load_encoding(name, arguments.vocabularies) for name in ENCODINGS]
    texts = {path.name: path.read_bytes().decode() for path in arguments.files}
    texts = texts or built_in_texts(encodings[0])
    print(
        f"{'text':18} {'encoding':12} Holdfast MB/s tiktoken MB/s {'ratio':>7} {'tokens':>9}"
    )
    results = [
        compare(arguments.microbench, encodings, *each) for each in texts.items()
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
