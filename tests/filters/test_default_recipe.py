"""What the settings of `zh-en` keep, and the published limits drop."""

from corpora import build, write_jsonl
from support import shared_rows


def test_stubs_and_single_paragraphs_are_kept(tmp_path):
    rows = [row for row in shared_rows("reference/wiki_en.jsonl.gz") if row["id"] in ("7703797", "7737397")]
    rows += [{"text": row["text"][:-1] + "……"} for row in shared_rows("reference/wiki_zh_hant_drcd.jsonl.gz", 1)]
    write_jsonl(tmp_path / "in/a.jsonl", [row | {"language": "unknown"} for row in rows])
    assert len(build("zh-en", tmp_path / "in", tmp_path / "out").kept()) == 3
