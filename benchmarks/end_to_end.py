"""WARC to tokens: `zh-en` beside datatrove's FineWeb pipeline, on the same pages."""

import json
import tempfile
from pathlib import Path

from measure import SHARED, corpusmill_run, measure, median_run, options, print_table

SAMPLE = Path(__file__).parent.parent / "examples/crawl"


def main():
    parser = options(__doc__)
    parser.add_argument("--lid-model", required=True, help="fastText's lid.176, for datatrove")
    parser.add_argument("--yardstick", default=SHARED / "yardsticks/datatrove_fineweb.py")
    arguments = parser.parse_args()
    pages = arguments.data / "pages"

    def ours(inputs, api=False):
        return median_run([corpusmill_run(inputs, "--workers", 1, api=api) for _ in range(3)])

    corpusmill_run(pages / "*.warc.gz")  # Compiles the kernels.
    start_up, english = ours(SAMPLE), ours(pages / "en-*.warc.gz")
    with tempfile.TemporaryDirectory() as out:
        printed = measure(arguments.peer_python, arguments.yardstick, pages, "en-*.warc.gz", arguments.lid_model, out)
    peer = json.loads(printed.stdout.splitlines()[-1])
    print_table(
        ["English pages", "CPU s", "ratio", "kept"],
        [["datatrove, without its imports", peer["cpu_seconds"], "1x", peer["kept"]]]
        + [
            [name, f"{cpu:.2f}", f"{peer['cpu_seconds'] / cpu:.0f}x", english.json["documents"]["kept"]]
            for name, cpu in [("corpusmill, everything", english.cpu), ("less start-up", english.cpu - start_up.cpu)]
        ],
    )
    runs = {
        "sample crawl (start-up)": start_up,
        "sample crawl, Python API": ours(SAMPLE, api=True),
        "English pages": english,
        "English pages, Python API": ours(pages / "en-*.warc.gz", api=True),
        "Chinese pages": ours(pages / "zh-*.warc.gz"),
    }
    print_table(
        ["corpusmill", "pages", "CPU s", "wall s", "peak MB"],
        [
            [name, run.json["documents"]["read"], f"{run.cpu:.2f}", f"{run.wall:.2f}", round(run.peak_mb)]
            for name, run in runs.items()
        ],
    )
    print_table(
        ["step, English pages", "CPU s"], [[step["name"], step["cpu_seconds"]] for step in english.json["steps"]]
    )


if __name__ == "__main__":
    main()
