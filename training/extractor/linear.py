"""Fits the linear model on hashed tokens."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from corpusmill.extract.model import block_shares
from corpusmill.extract.tokens import BUCKET_BITS

#: A token that fewer sites use gets no weight, so that the model learns no site by heart.
MIN_SITES = 3
PENALTY = 0.3


def fit_linear(examples):
    """Logistic regression in which a block's score is its own tokens' plus those of all its ancestors."""
    owned = sparse.vstack([_owned_tokens(example) for example in examples], "csr")
    inherits = sparse.block_diag([_inheritance(example.layout) for example in examples], "csr")
    by_site = {}
    for example in examples:
        by_site.setdefault(example.site, []).append(example.tokens["bucket"])
    sites = np.bincount(np.concatenate([np.unique(np.concatenate(buckets)) for buckets in by_site.values()]))
    common = np.flatnonzero(sites >= MIN_SITES)
    owned = owned[:, common]
    labels = np.concatenate([example.labels for example in examples])
    costs = np.concatenate(
        [np.sqrt(block_shares(example.layout.blocks) / len(example.labels)) * example.trust for example in examples]
    )
    # Rare tokens would learn far more slowly than common ones without this scaling.
    scale = 1 / np.sqrt(owned.power(2).T @ (inherits.T @ costs) / 8 + PENALTY)

    def loss(scaled):
        weights = scaled * scale
        margins = inherits @ (owned @ weights.astype(np.float32))
        value = costs @ (np.logaddexp(0, margins) - labels * margins) + PENALTY / 2 * weights @ weights
        slope = (costs * (expit(margins) - labels)).astype(np.float32)
        return value, (owned.T @ (inherits.T @ slope) + PENALTY * weights) * scale

    weights = np.zeros(1 << BUCKET_BITS, np.float32)
    weights[common] = (
        minimize(loss, np.zeros(len(common)), jac=True, method="L-BFGS-B", options={"maxiter": 80}).x * scale
    )
    return weights


def _owned_tokens(example):
    tokens, owners = example.tokens, len(example.layout.nodes) + len(example.layout.blocks)
    return sparse.csr_array(
        (tokens["weight"].copy(), (tokens["owner"].copy(), tokens["bucket"].copy())), (owners, 1 << BUCKET_BITS)
    )


def _inheritance(layout):
    nodes, count = layout.nodes, len(layout.blocks)
    spans = nodes["stop"] - nodes["first"]
    starts = np.cumsum(spans) - spans
    blocks = np.arange(spans.sum()) + np.repeat(nodes["first"] - starts, spans)
    ancestors = sparse.csc_array(
        (np.ones(len(blocks), np.float32), blocks, np.append(starts, len(blocks))), (count, len(nodes))
    )
    return sparse.hstack([ancestors, sparse.eye_array(count, dtype=np.float32)])
