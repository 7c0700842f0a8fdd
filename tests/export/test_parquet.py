import json

from corpora import build, write_jsonl
from support import extra


def test_datasets_and_duckdb_load_the_corpus(tmp_path):
    rows = [
        {"id": 7, "text": "中文", "language": "zh", "year": 2020},
        {"id": "b", "text": "English"},
        {"id": "c", "text": "中文"},
    ]
    out = build(["exact_dedup"], write_jsonl(tmp_path / "a.jsonl", rows), tmp_path / "out").folder
    loaded = extra("datasets").load_dataset(str(out), split="train", cache_dir=tmp_path / "cache")
    assert [(row["id"], row["text"], json.loads(row["meta"])) for row in loaded] == [
        ("7", "中文", {"year": 2020}),
        ("b", "English", {}),
    ]
    query = (
        f"SELECT l.id, d.text FROM '{out}/dropped/**/*.parquet' l JOIN '{out}/data/**/*.parquet' d ON d.id = "
        "duplicate_of"
    )
    assert extra("duckdb").sql(query).fetchall() == [("c", "中文")]
    assert extra("huggingface_hub").DatasetCard.load(out / "README.md").data.language == ["zh"]
