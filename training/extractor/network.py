"""Fits the network on the blocks' features, towards each page's F1."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from corpusmill.extract.model import STEPS, block_shares, squash

HIDDEN, SECOND = 48, 16
EPOCHS, PAGES_PER_STEP, LEARNING_RATE, DROPOUT = 12, 12, 4e-3, 0.12
#: Cross-entropy alone starts the training. Later, a smooth F1 weighs this many times more.
WARM_UP_EPOCHS, F1_WEIGHT = 2, 7


class Pages(NamedTuple):
    """The first five have a value per block, the last two one per page."""

    features: torch.Tensor
    labels: torch.Tensor
    shares: torch.Tensor
    units: torch.Tensor
    page: torch.Tensor
    wanted_units: torch.Tensor
    weights: torch.Tensor

    def total(self, values):
        return torch.zeros(len(self.weights), *values.shape[1:]).index_add_(0, self.page, values)


class Network(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.first = nn.Linear(features, HIDDEN)
        self.second, self.from_page = nn.Linear(HIDDEN, SECOND), nn.Linear(HIDDEN, SECOND, bias=False)
        self.output = nn.Linear(SECOND, 1, bias=False)
        nn.init.ones_(self.output.weight[:, :1])

    def forward(self, pages):
        hidden = self.first(nn.functional.dropout(pages.features, DROPOUT)).relu()
        shares = pages.shares[:, None]
        second = self.second(hidden) + self.from_page(pages.total(hidden * shares) / pages.total(shares))[pages.page]
        return self.output(torch.cat([second[:, :1], second[:, 1:].relu()], 1))[:, 0]


def fit_network(examples, evidence):
    """The fields of a Model other than its token weights."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    sample = np.concatenate([features[::5] for features, _ in evidence])
    scales = (np.quantile(np.abs(sample), 0.75, axis=0) + 0.05).astype(np.float32)
    squash(sample, scales)
    mean, spread = sample.mean(0), sample.std(0) + 0.05
    pages = []
    for example, (features, candidates) in zip(examples, evidence, strict=True):
        squash(features := features.copy(), scales)
        blocks = example.layout.blocks
        units = (blocks["units"] + 0.1) * example.trust
        per_block = [part[candidates] for part in (example.labels, block_shares(blocks), units)]
        if len(candidates):
            parts = ((features - mean) / spread, *per_block, [units @ example.labels], [example.weight])
            pages.append([torch.tensor(np.asarray(part), dtype=torch.float32) for part in parts])

    network = _train(pages)
    first, second, from_page, output = (layer.weight.detach().numpy().T for layer in network.children())
    first = first / spread[:, None]
    first_bias, second_bias = (layer.bias.detach().numpy() for layer in (network.first, network.second))
    steps = np.abs(first).max(0) / STEPS
    rest = (steps / STEPS, first_bias - mean @ first, second, from_page, second_bias, output[:, 0])
    return (
        scales,
        np.rint(first / steps).T.astype(np.int8, order="C"),
        *(part.astype(np.float32, order="C") for part in rest),
    )


def _train(pages):
    network, rng = Network(pages[0][0].shape[1]), np.random.default_rng(0)
    steps = len(pages) // PAGES_PER_STEP
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=EPOCHS * steps)
    for epoch in range(EPOCHS):
        for chosen in np.array_split(rng.permutation(len(pages)), steps):
            columns = list(map(torch.cat, zip(*(pages[index] for index in chosen), strict=True)))
            owners = torch.repeat_interleave(torch.tensor([len(pages[index][0]) for index in chosen]))
            batch = Pages(*columns[:4], owners, *columns[4:])
            margins = network(batch)
            entropy = nn.functional.binary_cross_entropy_with_logits(margins, batch.labels, reduction="none")
            loss = batch.total(entropy * batch.shares * (batch.units > 0))
            if epoch >= WARM_UP_EPOCHS:
                chosen_units = margins.sigmoid() * batch.units
                loss -= (
                    F1_WEIGHT
                    * 2
                    * batch.total(chosen_units * batch.labels)
                    / (batch.total(chosen_units) + batch.wanted_units + 1)
                )
            optimizer.zero_grad()
            (loss @ batch.weights).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 3)
            optimizer.step()
            schedule.step()
    return network
