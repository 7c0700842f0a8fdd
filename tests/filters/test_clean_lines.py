import random
import re

import numpy as np
import pyarrow as pa
import pytest
from support import batch_of, reasons, shared_rows

from corpusmill.filters.clean_lines import CleanLines
from corpusmill.filters.lines import Lines

BEFORE = "The river rose during the night, and the fields were flooded."
AFTER = "河水在夜里涨了起来，田地已经被淹没。"

BOILERPLATE = """
|
·
Skip to main content
  • Share on Facebook
Home > News > Local floods
Home | World | Sport | Contact us
We use cookies to improve your experience. By continuing, you accept them.
Subscribe to our weekly newsletter for more stories like this!
You must be logged in to post a comment.
Copyright © 2019 Example Ltd. All rights reserved.
Next post: A walk by the river
Related articles
12 comments
当前位置：首页 > 新闻中心 > 正文
首頁 > 生活 > 旅遊
首页 | 国内 | 国际 | 联系我们
分享到：微信 新浪微博 QQ空间
扫描下方二维码关注我们的公众号
歡迎關注我們的微信公眾號
免责声明：本文仅代表作者个人观点，与本网无关。
未經授權，不得轉載。
本網站使用Cookie以提升您的瀏覽體驗。
关于我们 - 合作伙伴 - 网站地图
示例网声明：文章纯属作者个人观点，仅供读者参考。
版权所有 示例公司 京ICP备00000000号
（责任编辑：某某）
上一篇：春季如何养花
相關閱讀：
阅读(1024) 评论(3)
【打印本页】【关闭窗口】
""".strip("\n").split("\n")

CONTENT = [
    "A cookie is a small file. Readers who subscribe get one, and links that start with javascript: do not.",
    "We use cookies to store the session id on the client.",
    "We use cookies for the crust, crushed with melted butter.",
    "Copyright law protects a work for decades after its author has died.",
    'Since 1989 a copyright notice has not needed the words "all rights reserved".',
    "Follow us on a journey through the history of tea.",
    "Read more slowly and you will remember more.",
    "Powered by steam, the engine could pull forty wagons.",
    "Home > Settings > Privacy is where the switch is.",
    "Contact",
    "## Related articles",
    "Team | Home | Away",
    "| Home | About | Contact |\n|---|---|---|\n| 1 | 2 | 3 |",
    "Home\tNews\tHelp",
    "The site will need these three pages at the least:\n- Home\n- About\n- Contact",
    "Apples\nPears\nPlums\nCherries",
    "int main() {\n    if (x) {\n        next\n    }\n}",
    "error: mismatched types\n    |\n  3 |     let x: u8 = -1;\n    |",
    "// Copyright 2020 The Authors. All rights reserved.",
    "```\nRead more\n|\n```",
    "x\n=\na\n+\nb",
    "def f():\n    pass\n\n\ndef g():\n    pass",
    "Title\n-----",
    "二维码由黑白方块组成，扫描二维码时手机先寻找三个定位图案。",
    "扫码支付已经成为小商户最常用的收款方式。",
    "我们使用 Cookie 来保存会话编号。",
    "本文分析了平台为何禁止转载，以及版权归作者所有的含义。",
    "如有侵权行为，权利人可以向法院起诉。",
    "编辑：这本书是怎么写成的？",
    "审核：提交材料后三个工作日内完成",
    "上一篇文章介绍了索引的原理。",
    "该公司发表声明：相关传闻并不属实，已经向警方报案。",
    "These cookies are best eaten warm.",
    "该网站没有取得ICP备案，因此被关闭。",
    "该频道目前设有以下几个栏目，每天更新：\n新闻\n体育\n财经\n娱乐",
    "　　第二段从两个全角空格开始。",
    "👨\u200d👩\u200d👧 می\u200cخواهم",
]


def clean(texts, **columns):
    return CleanLines()(batch_of(texts, **columns)).columns["text"].to_pylist()


@pytest.mark.parametrize("line", BOILERPLATE)
def test_boilerplate_goes(line):
    assert clean([f"{BEFORE}\n{line}\n{AFTER}"]) == [f"{BEFORE}\n{AFTER}"]


@pytest.mark.parametrize("content", CONTENT)
def test_content_stays_byte_for_byte(content):
    text = f"{BEFORE}\n{content}\n\n{AFTER}\n"
    assert clean([text]) == [text]


@pytest.mark.parametrize("menu", ["Home\nWorld\nNews\nLong reads\nLog in", "首頁\n國際\n財經\n生活\n登入"])
def test_a_menu_goes_and_the_title_after_it_stays(menu):
    assert clean([f"{menu}\nSpring floods\n{BEFORE}"]) == [f"Spring floods\n{BEFORE}"]


def test_paragraphs_stay_apart_where_a_line_goes():
    assert clean([f"{BEFORE}\n\nAdvertisement\n{AFTER}"]) == [f"{BEFORE}\n\n{AFTER}"]


def test_white_space_and_invisible_characters_are_tidied():
    assert clean(["\n\ufeffone \t\r\ntw\u200bo\x07\u3000\n \n\n\n\n  three\n\n\n"]) == ["one\ntwo\n\n  three\n"]


def test_a_row_left_empty_is_dropped():
    texts = ["Read more\n|", "返回顶部", " \n", None, BEFORE]
    assert reasons(CleanLines(), texts) == ["only_boilerplate"] * 4 + [None]
    assert reasons(CleanLines(), [""]) == ["only_boilerplate"]


def test_code_rows_are_untouched():
    texts = ["Read more \n|", "Read more \n|"]
    assert clean(texts, kind=["code", "web"]) == [texts[0], ""]
    assert reasons(CleanLines(), texts, kind=["code", "web"]) == [None, "only_boilerplate"]


def tidy_plain(text):
    text = re.sub(r"\r\n|[\r\v\f]", "\n", text)
    text = re.sub("[\0-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u2060\ufeff]", "", text)
    text = "\n".join(line.rstrip(" \t\xa0\u3000") for line in text.split("\n"))
    return re.sub(r"\n+\Z", "\n", re.sub(r"\n{4,}", "\n\n", text)).lstrip("\n")


def test_split_and_join_match_their_plain_twin():
    rng = random.Random(0)
    texts = ["".join(rng.choices("ab語é，’ \t\xa0\u3000\n\n\r\f\0\x85\u200b\ufeff", k=n % 25)) for n in range(3000)]
    lines = Lines.split(pa.array(texts)[5:])
    assert lines.join(np.ones(len(lines.breaks), np.bool_)).to_pylist() == [tidy_plain(t) for t in texts[5:]]


def test_a_row_does_not_depend_on_its_neighbours():
    rng = random.Random(0)
    pieces = [*BOILERPLATE, *CONTENT, *["Home", "News", "Cats", "```", "It has the following, among others:"] * 12]
    texts = ["\n".join(rng.choices(pieces, k=rng.randint(0, 9))) for _ in range(150)]
    assert clean(texts) == [clean([text])[0] for text in texts]


@pytest.mark.parametrize(
    "path", ["reference/wiki_en.jsonl.gz", "reference/wiki_zh_hant_drcd.jsonl.gz", "web/zh_news_crud.jsonl.gz"]
)
def test_clean_collections_lose_no_line(path):
    texts = [row["text"] for row in shared_rows(path)]
    assert clean(texts) == tidied(texts)


def tidied(texts):
    lines = Lines.split(pa.array(texts))
    return lines.join(np.ones(len(lines.breaks), np.bool_)).to_pylist()


def test_the_main_text_of_real_pages_survives():
    texts = [row["truth"] for row in shared_rows("pages/truth.jsonl.gz")]
    assert sum(map(len, clean(texts))) > 0.999 * sum(map(len, tidied(texts)))
