"""The corpus's README.md: a data set card that the Hugging Face Hub and `datasets` read."""

import re
from typing import Any

import yaml

from corpusmill.report.manifest import CARD
from corpusmill.store import Folder, Stored


def write_card(folder: Folder, manifest: dict[str, Any]) -> Stored:
    header: dict[str, Any] = {"task_categories": ["text-generation"], "tags": ["corpusmill"]}
    if languages := [code for code in manifest["languages"] if re.fullmatch("[a-z]{2,3}", code) and code != "und"]:
        header["language"] = languages
    if any(file["path"].startswith("data/") for file in manifest["files"]):
        header["configs"] = [{"config_name": "default", "data_files": [{"split": "train", "path": "data/*.parquet"}]}]
    documents, tokens = manifest["documents"], manifest["tokens"]
    size = f"{documents['kept']:,} documents" + (f" and {tokens['total']:,} tokens" if tokens else "")
    lines = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n",
        "# A corpus built with corpusmill\n",
        f"{size}, from {documents['read']:,} records read. The documents' authors keep their rights.\n",
        "| language | documents |\n|---|--:|",
        *(f"| {_plain(code)} | {count:,} |" for code, count in list(manifest["languages"].items())[:30]),
        "\n| step | in | added | kept | dropped | errored |\n|---|--:|--:|--:|--:|--:|",
        *(
            f"| {_plain(step['name'])} | "
            + " | ".join(f"{step[key]:,}" for key in ("in", "added", "kept", "dropped", "errored"))
            + " |"
            for step in manifest["steps"]
        ),
        "\n`manifest.json` has the recipe, inputs and checksums. `dropped/` says why each other record left.\n",
    ]
    with folder.create(CARD) as file:
        file.write("\n".join(lines).encode())
    return file.stored


def _plain(text: str) -> str:
    """A row's own language is the user's text, and must not become Markdown."""
    return re.sub(r"[^\w -]", lambda match: f"&#{ord(match[0])};", text)
