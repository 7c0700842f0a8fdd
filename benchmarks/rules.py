"""Speed and agreement of the rule filters, side by side with datatrove.

Usage: python benchmarks/rules.py --peer-python PATH [--data DIR]

PATH is an interpreter with datatrove 0.10, spacy, jieba, trafilatura and fastwarc. Both sides are
timed in process CPU seconds after a warm-up, one rule set at a time, segmentation included.
For Chinese the peer has FineWeb-2's settings. FineWeb-2 does not use C4, whose words and end marks in
datatrove are English ones, so verdicts do not compare there. With the end-mark rule on, nor do speeds:
datatrove discards nearly every Chinese line before it segments anything.
"""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RULE_SETS = ["gopher_repetition", "gopher_quality", "c4", "c4 without end marks", "fineweb_quality"]
BATCH_BYTES = 1 << 20


def read_texts(path, every):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line)["text"] for line in lines][::every]


# The peer's side. It runs in the other interpreter, which has no corpusmill.


def sample_texts(data):
    """Extracted pages, filtered web text and raw web text, in each language."""
    import trafilatura
    from fastwarc.warc import ArchiveIterator, WarcRecordType

    with (data / "pages/en-06.warc.gz").open("rb") as file:
        pages = [page.reader.read() for page in ArchiveIterator(file, record_types=WarcRecordType.response)]
    extracted = [trafilatura.extract(page, favor_precision=True, include_comments=False) for page in pages]
    raw = read_texts(data / "web/multi_cc_dolma.jsonl.gz", 1)
    return {
        "en": [text for text in extracted if text]
        + read_texts(data / "quality/en_fineweb_edu_scored_b.jsonl.gz", 2)
        + [text for text in raw if text.count(" the ") > len(text) / 500],
        "zh": read_texts(data / "web/zh_hplt_raw.jsonl.gz", 4)
        + read_texts(data / "web/zh_skywork_domains.jsonl.gz", 10)
        + read_texts(data / "web/zh_news_crud.jsonl.gz", 50),
    }


def peer_filters(language):
    from datatrove.pipeline import filters

    common = {"language": "cmn_Hani" if language == "zh" else "eng"}
    repetition, quality, fineweb = {}, {}, {}
    if language == "zh":  # FineWeb-2's settings for cmn_Hani.
        repetition = {
            "dup_line_frac": 0.287,
            "dup_para_frac": 0,
            "dup_line_char_frac": 0,
            "dup_para_char_frac": 0,
            "top_n_grams": ((2, 0.256), (3, 0.201), (4, 0.171)),
            "dup_n_grams": ((5, 0.198), (6, 0.182), (7, 0.167), (8, 0.154), (9, 0.14), (10, 0.127)),
        }
        quality = {
            "min_avg_word_length": 1,
            "max_avg_word_length": 5,
            "max_non_alpha_words_ratio": 0.735,
            "stop_words": list("的年在月是和日了於·為有被人中为他與後也而由"),
        }
        fineweb = {
            "line_punct_thr": 0.106,
            "short_line_thr": 1,
            "char_duplicates_ratio": 0.1,
            "new_line_ratio": 0.178,
        }
    return [
        filters.GopherRepetitionFilter(**common, **repetition),
        filters.GopherQualityFilter(**common, **quality),
        filters.C4QualityFilter(**common),
        filters.C4QualityFilter(**common, filter_no_terminal_punct=False),
        filters.FineWebQualityFilter(**common, **fineweb),
    ]


def run_peer(data, output):
    from datatrove.data import Document

    results = {}
    for language, texts in sample_texts(data).items():
        results[language] = {"texts": texts}
        for name, rules in zip(RULE_SETS, peer_filters(language), strict=True):
            for text in texts[-20:]:
                rules.filter(Document(text, "warm-up"))
            documents = [Document(text, "timed") for text in texts]
            start = time.process_time()
            kept = [rules.filter(document) is True for document in documents]
            results[language][name] = {"seconds": time.process_time() - start, "kept": kept}
    output.write_text(json.dumps(results))


# Our side.


def our_steps():
    from corpusmill.filters.c4 import C4
    from corpusmill.filters.fineweb_quality import FinewebQuality
    from corpusmill.filters.gopher_quality import GopherQuality
    from corpusmill.filters.gopher_repetition import GopherRepetition

    return [GopherRepetition(), GopherQuality(), C4(), C4(require_end_mark=False), FinewebQuality()]


def batches_of(texts):
    import numpy as np
    import pyarrow as pa

    from corpusmill.step import Batch

    rows = pa.record_batch({"text": texts, "kind": ["web"] * len(texts), "language": pa.nulls(len(texts), pa.string())})
    batch_numbers = np.cumsum([len(text.encode()) for text in texts]) // BATCH_BYTES
    return [Batch(rows.filter(batch_numbers == number)) for number in np.unique(batch_numbers)]


def run_step(step, batches):
    """The median CPU seconds of a pass over the batches, and which rows it keeps."""
    import numpy as np

    seconds = []
    for _ in range(9):
        start = time.process_time()
        verdicts = [step(batch) for batch in batches]
        seconds.append(time.process_time() - start)
    dropped = [np.any([drop.where for drop in verdict.drop], axis=0) for verdict in verdicts]
    return statistics.median(seconds), ~np.concatenate(dropped)


def print_table(results):
    print("| language | rules | texts | datatrove MB/s | corpusmill MB/s | ratio | kept there | kept here | agree |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for language, result in results.items():
        texts = result["texts"]
        megabytes = sum(len(text.encode()) for text in texts) / 1e6
        batches = batches_of(texts)
        for name, step in zip(RULE_SETS, our_steps(), strict=True):
            seconds, kept = run_step(step, batches)
            peer = result[name]
            comparable = language == "en" or not name.startswith("c4")
            agreement = f"{(kept == peer['kept']).mean():.1%}" if comparable else "n/a"
            print(
                f"| {language} | {name} | {len(texts)} | {megabytes / peer['seconds']:.2f} "
                f"| {megabytes / seconds:.0f} | {peer['seconds'] / seconds:.0f}x "
                f"| {statistics.mean(peer['kept']):.1%} | {kept.mean():.1%} "
                f"| {agreement} |"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-python", required=True, help="an interpreter that has datatrove")
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data")
    parser.add_argument("--as-peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        return run_peer(options.data, options.as_peer)

    os.environ["POLARS_MAX_THREADS"] = "1"  # As in a worker.
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "peer.json")
        subprocess.run([options.peer_python, __file__, *sys.argv[1:], "--as-peer", output], check=True)
        print_table(json.loads(output.read_text()))


if __name__ == "__main__":
    main()
