"""Phrase patterns, written once for both Chinese scripts and for any letter case."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from textwrap import dedent
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

# Each Simplified character that the patterns use, followed by its Traditional forms.
_FORMS = """
万萬 与與 专專 丢丟 两兩 严嚴 个個 为為爲 举舉 乐樂 书書 乱亂 于於 云雲 产產 仅僅 们們 众眾衆 会會 传傳 体體
储儲 关關 内內 册冊 写寫 击擊 则則 创創 删刪 别別 制製 务務 动動 协協 卖賣 参參蔘 发發 台臺 号號 后後 启啓啟
员員 哟喲 图圖 场場 块塊 坛壇 声聲 备備 复復複覆 娱娛 宁寧 审審 对對 寻尋 导導 将將 尽盡 属屬 帮幫 并並 广廣
开開 异異 归歸 当當 录錄 户戶 才纔 扫掃 护護 报報 换換 数數 无無 时時 显顯 晋晉 暂暫 术術 机機 权權 条條
来來 构構 核覈 检檢 欢歡 气氣 没沒 沪滬 注註 测測 浏瀏 点點 热熱 现現 琼瓊 电電 监監 码碼 签簽籤 粤粵 系係繫
纠糾 级級 纯純 经經 绝絕 统統 继繼 续續 维維 编編 网網 联聯 脑腦 脸臉 腾騰 苏蘇 荐薦 获獲 见見 观觀 规規
视視 览覽 订訂 让讓 议議 讯訊 记記 许許 论論 设設 访訪 证證 评評 识識 诚誠 该該 误誤 说說説 请請 读讀 谢謝
财財 责責 贴貼 贵貴 费費 资資 赞贊 赣贛 转轉 载載 辑輯 输輸 辽遼 达達 过過 还還 这這 进進 违違 递遞 郑鄭
钮鈕 链鏈 错錯 键鍵 长長 门門 闭閉 问問 间間 闻聞 闽閩 阅閱閲 陕陝 隐隱 页頁 顶頂 须須 频頻 题題 馈饋 马馬
验驗 鲁魯
"""
_ASCII_BOUNDARY = r"(?-u:\b)"
_EITHER_FORM = {ord(forms[0]): forms for forms in [*_FORMS.split(), "'’"]}
_CLASS_OR_CHARACTER = re.compile(r"\[(?:\\.|[^\]\\])*\]|\\?.")


def alternatives(patterns: str) -> str:
    """One pattern from several, written one a line. A line that is indented further continues the last."""
    lines = re.sub(r"\n +", "", dedent(patterns).strip()).splitlines()
    return f"(?:{'|'.join(lines)})"


def searchable(texts: pa.Array) -> pl.Series:
    """The texts in lower case. That is several times faster than a case-blind search."""
    import polars as pl

    return pl.Series(pc.ascii_lower(texts)).fill_null("")


def matches(texts: pl.Series, pattern: str) -> NDArray[np.bool_]:
    """Where a pattern, written in lower case and Simplified characters, is found in `searchable` texts."""
    return texts.str.contains(_widened(pattern)).to_numpy()


@cache
def matcher(pattern: str) -> Callable[[bytes], object]:
    """Like `matches`, for a few lines at a time: a call to Polars costs as much as a hundred of these."""
    import re2

    patterns = re2.Set.SearchSet()  # A set builds no match object.
    patterns.Add(_widened(pattern).replace(_ASCII_BOUNDARY, r"\b").encode())
    patterns.Compile()
    return lambda line: patterns.Match(line.lower())


@cache
def _widened(pattern: str) -> str:
    # Unicode's \b would put the search on a far slower engine, and its \d makes a far larger one.
    plain = pattern.replace(r"\b", _ASCII_BOUNDARY)
    return _CLASS_OR_CHARACTER.sub(_widen, plain)


def _widen(found: re.Match[str]) -> str:
    wide = found[0].replace(r"\d", "0-9").translate(_EITHER_FORM)
    return wide if wide == found[0] or wide.startswith("[") else f"[{wide}]"
