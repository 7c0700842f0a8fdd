"""Extraction: F1 on sites held out of training, and the CPU from WARC to text, beside the peers."""

import gzip
import json
import shutil
import sys
import tempfile
from pathlib import Path

from measure import SHARED, measure, median_run, options, print_table

import corpusmill

sys.path.append(str(Path(__file__).parent.parent / "training/extractor"))
from examples import is_held_out, read_truths

COPIES = 5
PEER = """
import glob, sys
from fastwarc.warc import ArchiveIterator, WarcRecordType
from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import bytes_to_str, detect_encoding
for path in glob.glob(sys.argv[1]):
    for record in ArchiveIterator(open(path, "rb"), record_types=WarcRecordType.response):
        body = record.reader.read()
        extract_plain_text(bytes_to_str(body, record.http_charset or detect_encoding(body)), main_content=True)
"""


def accuracy(arguments, folder):
    truths = list(filter(is_held_out, read_truths(arguments.data / "pages")))
    with gzip.open(folder / "truth.jsonl.gz", "wt") as file:
        file.writelines(json.dumps(truth) + "\n" for truth in truths)
    engines = {
        "corpusmill": {"model": str(arguments.model)},
        "trafilatura": {"engine": "trafilatura", "favor_precision": False},
        "trafilatura, precise": {"engine": "trafilatura"},
        "resiliparse": {"engine": "resiliparse"},
    }
    scores = []
    for settings in engines.values():
        corpusmill.run(
            {"steps": [{"type": "extract", **settings}]}, folder / "out", inputs=arguments.data / "pages/*.warc.gz"
        )
        scores.append(measure(sys.executable, arguments.yardstick, folder / "truth.jsonl.gz", folder / "out/data").json)
    sizes = {
        group: sum(group in ("all", truth["set"], f"lang:{truth['lang']}") for truth in truths) for group in scores[0]
    }
    print_table(
        ["F1", "pages", *engines],
        [[group, sizes[group], *(f"{score[group]:.3f}" for score in scores)] for group in sizes],
    )


def speed(arguments, folder):
    (folder / "recipe.yaml").write_text("steps: [extract]")
    (folder / "copies").mkdir()
    for copy in range(COPIES):
        for file in arguments.data.glob("pages/*.warc.gz"):
            shutil.copy(file, folder / "copies" / f"{file.name[:2]}-{copy}-{file.name}")

    def ours(inputs):
        with tempfile.TemporaryDirectory() as out:
            options = ["--input", inputs, "--output", f"{out}/out", "--workers", 1, "--json"]
            return measure(sys.executable, "-m", "corpusmill", "run", folder / "recipe.yaml", *options)

    ours(arguments.data / "pages/zh-02.warc.gz")  # Compiles the kernels.
    rows = []
    for name, pattern in (("all", "*"), ("English", "en-*"), ("Chinese", "zh-*")):
        inputs = folder / "copies" / pattern
        runs = [(ours(inputs), measure(arguments.peer_python, "-c", PEER, inputs)) for _ in range(3)]
        own, peer = map(median_run, zip(*runs, strict=True))
        pages, steps = own.json["documents"]["read"], sum(step["cpu_seconds"] for step in own.json["steps"])
        figures = (
            f"{peer.cpu:.1f}",
            f"{own.cpu:.1f}",
            f"{peer.cpu / own.cpu:.2f}x",
            f"{steps:.1f}",
            f"{peer.cpu / steps:.2f}x",
        )
        rows.append([name, f"{pages:,}", *figures])
    print_table(["CPU s", "pages", "FastWARC + resiliparse", "whole run", "ratio", "read + extract", "ratio"], rows)


def main():
    parser = options(__doc__)
    parser.add_argument(
        "--model", type=Path, help="a model from train.py --hold-out; without it, only speed is measured"
    )
    parser.add_argument("--yardstick", default=SHARED / "yardsticks/score_extraction.py")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.model:
            accuracy(arguments, Path(folder))
        speed(arguments, Path(folder))


if __name__ == "__main__":
    main()
