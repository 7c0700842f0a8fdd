"""More examples from the same pages, for the kinds of page that the truth sets have too few of."""

from dataclasses import replace

import numpy as np

from corpusmill.extract.blocks import record_ranges
from corpusmill.extract.model import tokens_of


def variants(example, rng):
    if example.truth["page_type"] == "article" and rng.random() < 0.4 and (short := _shortened(example, rng)):
        yield _unfamiliar(short, rng) if rng.random() < 0.5 else short
    if example.truth["page_type"] in ("article", "documentation", "forum") and rng.random() < 0.25:
        yield _bare((rng.random() < 0.7 and _shortened(example, rng)) or example, rng)
    if example.truth["page_type"] == "forum":
        yield _unfamiliar(example, rng)


def _shortened(example, rng):
    """A brief item, dwarfed by the teasers and comments around it."""
    main = np.flatnonzero(example.labels > 0.5)
    beyond = main[np.cumsum(example.layout.blocks["size"][main]) > 40 * 10 ** rng.random()][1:]
    if len(beyond) < 2:
        return None
    kept = np.ones(len(example.labels), bool)
    kept[beyond[0] : beyond[-1] + 1] = False
    return _with_blocks(example, kept, example.layout.nodes.copy())


def _bare(example, rng):
    """A page written by hand: few menus, few class names and no metadata."""
    nodes = example.layout.nodes.copy()
    nodes["labels"][rng.random(len(nodes)) < rng.choice([0.3, 1])] = 0
    nodes["number"][0] = 0
    stretches = rng.random(len(example.labels) // 4 + 1).repeat(4)[: len(example.labels)]
    kept = (example.labels > 0.5) | (stretches < rng.uniform(0, 25) / len(example.labels))
    kept[0] |= not kept.any()
    signals = example.layout.signals if rng.random() < 0.5 else {}
    return _with_blocks(replace(example, layout=replace(example.layout, signals=signals)), kept, nodes)


def _with_blocks(example, kept, nodes):
    blocks = example.layout.blocks[kept]
    record_ranges(nodes, blocks)
    layout = replace(example.layout, nodes=nodes, blocks=blocks)
    tokens = tokens_of(layout).copy()
    return replace(example, layout=layout, tokens=tokens, labels=example.labels[kept], trust=example.trust[kept])


def _unfamiliar(example, rng):
    """As in a language, and with class names, that the linear model hardly knows."""
    tokens = example.tokens
    is_known = rng.random(tokens["bucket"].max() + 1)[tokens["bucket"]] < 0.4
    return replace(example, tokens=tokens[is_known | (tokens["weight"] == 1)])
