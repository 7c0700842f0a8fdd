"""What the network knows about a block from the linear model's opinion of the others."""

import numpy as np

from corpusmill.extract import names as n
from corpusmill.extract.blocks import Blocks
from corpusmill.extract.features import FEATURES, LEVELS, Indices, innermost_group, meeting_points, put
from corpusmill.extract.tokens import Floats
from corpusmill.extract.tree import Nodes
from corpusmill.text.kernel import kernel

_OWN, _PER_LEVEL = 36, 3
CONTEXT_FEATURES = _OWN + _PER_LEVEL * LEVELS


@kernel
def describe_context(
    nodes: Nodes,
    blocks: Blocks,
    out: Floats,
    candidates: Indices,
    chance: Floats,
    outer: Indices,
    alike: Indices,
    title: int,
) -> None:
    """`chance` is each block's probability of being main text. Its size times that is its "content"."""
    count = len(blocks)
    sums = np.zeros((count + 1, 3), np.float64)  # Size, content, chance.
    groups = np.zeros((len(nodes), 2), np.float64)
    for index, block in enumerate(blocks):
        size = block.size + 0.5
        sums[index + 1, 0] = sums[index, 0] + size
        sums[index + 1, 1] = sums[index, 1] + size * chance[index]
        sums[index + 1, 2] = sums[index, 2] + chance[index]
        groups[alike[index], 0] += size
        groups[alike[index], 1] += size * chance[index]
    total = sums[count, 1] + 0.01

    # The container with the most content less other text; and for each node, its ancestor just below the
    # smallest one that holds half of the content.
    best, best_gain = 0, -np.inf
    branch = np.zeros(len(nodes), np.int32)
    for index, node in enumerate(nodes):
        if node.stop:
            content = sums[node.stop, 1] - sums[node.first, 1]
            gain = content - 0.45 * (sums[node.stop, 0] - sums[node.first, 0])
            if gain >= best_gain:
                best, best_gain = index, gain
            above = nodes[node.parent]
            branch[index] = index if sums[above.stop, 1] - sums[above.first, 1] > total / 2 else branch[node.parent]
    main_first, main_stop = nodes[best].first, nodes[best].stop

    # Moving averages over the nearby text, and the distance to sure content, in both directions.
    nearby = np.empty((2, count, 3), np.float64)
    for direction in range(2):
        close = wide = 0.0
        distance = 99.0
        for step in range(count):
            index = count - 1 - step if direction else step
            nearby[direction, index, 0], nearby[direction, index, 1], nearby[direction, index, 2] = (
                close,
                wide,
                distance,
            )
            size = blocks[index].size + 2
            close += (chance[index] - close) * size / (size + 25)
            wide += (chance[index] - wide) * size / (size + 200)
            distance = 0.0 if chance[index] > 0.7 and size > 15 else distance + 1

    # The first sure paragraph after the headline; and from it outwards, the longest break in the content.
    anchor, anchor_rank = title, 0.0
    for index in range(title, count):
        rank = chance[index] * min(blocks[index].size, 25) / (1 + (sums[index, 1] - sums[title, 1]) / 100)
        if rank > anchor_rank:
            anchor, anchor_rank = index, rank
    with_anchor = meeting_points(nodes, anchor)
    breaks = np.zeros((count, 2), np.float64)
    for step in (1, -1):
        running = 0.0
        for index in range(anchor + step, count if step > 0 else -1, step):
            passed = index - step
            running = max(running + 0.6 - chance[passed] * (1 + min(blocks[passed].size, 50) / 10), 0)
            breaks[index, 0] = max(breaks[passed, 0], running)
            breaks[index, 1] = breaks[passed, 1] + (chance[passed] < 0.2)

    heading_chances = np.full(count + 1, 0.5)
    for index, block in enumerate(blocks):
        heading_chances[index + 1] = chance[index] if nodes[block.node].within & n.HEADING else heading_chances[index]

    for row, index in enumerate(candidates):
        block = blocks[index]
        size, own, group = block.size + 0.5, chance[index], alike[index]
        limb = nodes[branch[block.node]]
        trunk = nodes[limb.parent]
        limb_size, limb_content = sums[limb.stop, 0] - sums[limb.first, 0], sums[limb.stop, 1] - sums[limb.first, 1]
        values = (
            own, own * size / total, total, total / sums[count, 0], sums[index, 1] / total,
            (total - sums[index + 1, 1]) / total,
            chance[index - 1] if index else 0.0, chance[index + 1] if index + 1 < count else 0.0,
            chance[index - 2] if index > 1 else 0.0, chance[index + 2] if index + 2 < count else 0.0,
            nearby[0, index, 0], nearby[1, index, 0], nearby[0, index, 1], nearby[1, index, 1],
            nearby[0, index, 2], nearby[1, index, 2], min(nearby[0, index, 0], nearby[1, index, 0]),
            (groups[group, 1] - size * own + 0.3) / (groups[group, 0] - size + 1), groups[group, 1] / total,
            index - main_first, main_stop - index, main_first <= index < main_stop,
            limb_content / limb_size, limb_content / total,
            (sums[trunk.stop, 1] - sums[trunk.first, 1]) / (sums[trunk.stop, 0] - sums[trunk.first, 0]),
            nodes[block.box].depth - limb.depth, heading_chances[index],
        )  # fmt: skip
        shared = nodes[with_anchor[block.node]]
        shared_content = sums[shared.stop, 1] - sums[shared.first, 1]
        by_anchor = (
            breaks[index, 0], breaks[index, 1], sums[index, 1] - sums[anchor, 1], group == alike[anchor],
            nodes[blocks[anchor].box].depth - shared.depth, nodes[block.box].depth - shared.depth,
            shared_content / (sums[shared.stop, 0] - sums[shared.first, 0]), groups[alike[anchor], 1] / total,
            groups[alike[anchor], 1],
        )  # fmt: skip
        column = put(out, row, put(out, row, FEATURES, values), by_anchor)
        container = innermost_group(nodes, outer, block.node)
        for _ in range(LEVELS):
            first, stop = nodes[container].first, nodes[container].stop
            content, held = sums[stop, 1] - sums[first, 1], sums[stop, 0] - sums[first, 0]
            mean_chance = (sums[stop, 2] - sums[first, 2]) / (stop - first)
            column = put(out, row, column, (content / held, content / total, mean_chance))
            container = outer[container]
