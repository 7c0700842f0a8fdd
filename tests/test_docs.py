import re
import subprocess
import sys

from support import ROOT


def test_the_python_examples_of_the_recipes_page_run(tmp_path):
    api, own_step = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/recipes.md").read_text("utf-8"))
    use = (
        "\nimport corpusmill\nprint(corpusmill.run({'steps': ['extract', LineCount()]}, 'own', "
        "inputs='examples/crawl').manifest)"
    )
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    # A script without a __main__ guard, as people write them.
    (tmp_path / "script.py").write_text(api + own_step + use, "utf-8")
    printed = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    assert "'reason': 'duplicate_text'" in printed
    assert "few_lines" in printed
