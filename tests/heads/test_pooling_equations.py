"""Each method against its equations, worked for one bag at a time with torch's own layers."""

import math

import pytest
import torch
from torch.nn import functional as f

from bench.heads.poolings.base import Target
from bench.heads.poolings.transmil import attention_factors
from tests.heads.bag_support import network, packed, random_bags, small

BAGS = random_bags(1, 5, 23)
LABELS = [2, 0, 1]


def parts(method):
    pooling = network(small(method)).pooling
    weights = {name: each[0] for name, each in pooling.state_dict().items()}

    def layer(name, values):
        bias = weights.get(f"{name}.bias")
        return f.linear(values, weights[f"{name}.weight"], None if bias is None else bias[0])

    return pooling, weights, layer


def each_bag(work):
    pairs = zip(BAGS, LABELS, strict=True)
    return torch.stack([work(torch.tensor(bag).double(), torch.tensor(y)) for bag, y in pairs])


def losses(pooling):
    def loss(scores):
        return -scores[0].log_softmax(-1)[range(3), ..., LABELS][None]

    return pooling.loss(packed(BAGS), Target(loss, loss, torch.eye(3).double()[LABELS][None], 0))[0]


def gated(layer, name, tiles):
    both = layer(f"{name}.content", tiles).tanh() * layer(f"{name}.gate", tiles).sigmoid()
    return layer(f"{name}.readout", both)


@pytest.mark.parametrize("method", ["clam-sb", "clam-mb"])
def test_clam(method):
    pooling, _, layer = parts(method)

    def loss(bag, y):
        tiles = layer("aggregator.embed.0", bag).relu()
        attention = gated(layer, "aggregator.scorer", tiles).softmax(0)
        logits = layer("classifier", attention.T @ tiles)
        k, tile_loss = min(8, len(bag) // 2), 0
        for c in range(3 if k else 0):
            order = attention[:, c % attention.shape[1]].argsort(descending=True)
            chosen = torch.cat([order[:k], order[-k:]]) if c == y else order[:k]
            truth = (torch.arange(len(chosen)) < k) & (c == y)
            scores = layer("tile_classifier", tiles[chosen])[:, c]
            tile_loss += f.binary_cross_entropy_with_logits(scores, truth.double()) / 3
        logits = logits[0] if method == "clam-sb" else logits.diag()
        return 0.7 * f.cross_entropy(logits, y) + 0.3 * tile_loss

    torch.testing.assert_close(losses(pooling), each_bag(loss))


def test_dsmil():
    pooling, _, layer = parts("dsmil")

    def loss(bag, y):
        top, critical = layer("tile_classifier", bag).max(0)
        queries = layer("query.2", layer("query.0", bag).relu()).tanh()
        attention = (queries @ queries[critical].T / math.sqrt(16)).softmax(0)
        logits = layer("classifier", (attention.T @ bag).flatten())
        tile_loss = f.binary_cross_entropy_with_logits(top, f.one_hot(y, 3).double())
        return (f.cross_entropy(logits, y) + tile_loss) / 2

    torch.testing.assert_close(losses(pooling), each_bag(loss))


def test_dtfd_and_that_its_second_tier_trains_alone():
    pooling, _, layer = parts("dtfd")

    def loss(bag, y):
        tiles = layer("aggregator.embed.0", bag).relu()
        scores = gated(layer, "aggregator.scorer", tiles)[:, 0]
        groups = [scores.argsort(descending=True)[g::4] for g in range(min(4, len(bag)))]
        vectors = torch.stack([scores[group].softmax(0) @ tiles[group] for group in groups])
        first = f.cross_entropy(layer("first_classifier", vectors), y.repeat(len(groups)))
        second = layer("classifier", gated(layer, "scorer", vectors)[:, 0].softmax(0) @ vectors)
        return first + f.cross_entropy(second, y)

    torch.testing.assert_close(losses(pooling), each_bag(loss))
    pooling.first_classifier.weight.data.zero_()
    losses(pooling).sum().backward()
    assert not any(each.grad.any() for each in pooling.aggregator.parameters())


def test_litemil_is_multi_head_attention_with_one_query():
    pooling, weights, layer = parts("litemil")

    def logits(bag, _):
        tiles = f.layer_norm(layer("embed.0", bag), [16]).relu()
        key, value = (
            layer(name, tiles).view(-1, 4, 4).transpose(0, 1) for name in ("key", "value")
        )
        heads = f.scaled_dot_product_attention(weights["query"][:, None], key, value).flatten()
        return layer("classifier.4", f.gelu(layer("classifier.1", layer("classifier.0", heads))))

    torch.testing.assert_close(pooling(packed(BAGS))[0], each_bag(logits))


def test_transmil():
    pooling, weights, layer = parts("transmil")

    def block(name, tokens):
        projected = layer(f"{name}.project", f.layer_norm(tokens, [16]))
        query, key, value = (x.view(-1, 8, 2).transpose(0, 1) for x in projected.chunk(3, 1))
        kernel = weights[f"{name}.value_kernel"].view(8, 1, 33, 1)
        mixed = f.scaled_dot_product_attention(query, key, value)
        mixed = mixed + f.conv2d(value, kernel, padding=(16, 0), groups=8)
        return tokens + layer(f"{name}.out.0", mixed.transpose(0, 1).flatten(1))

    def logits(bag, _):
        tiles, side = layer("embed", bag).relu(), math.ceil(math.sqrt(len(bag)))
        tokens = block("first", torch.cat([weights["token"], tiles, tiles[: side**2 - len(bag)]]))
        square = tokens[1:].T.reshape(16, side, side)
        mixed = square + weights["kernel_bias"][:, None, None]
        for n in range(3):
            mixed = mixed + f.conv2d(square, weights[f"kernels.{n}"], padding="same", groups=16)
        tokens = block("second", torch.cat([tokens[:1], mixed.flatten(1).T]))
        return layer("classifier", f.layer_norm(tokens[0], [16]))

    torch.testing.assert_close(pooling(packed(BAGS))[0], each_bag(logits))
    large = random_bags(700)
    expected = logits(torch.tensor(large[0]).double(), None)
    torch.testing.assert_close(pooling(packed(large))[0, 0], expected, atol=0.02, rtol=0)


def test_nystrom_comes_close_to_exact_attention():
    random = torch.Generator().manual_seed(0)
    query, key = torch.randn(2, 256, 4, generator=random).repeat_interleave(3, 1)
    exact, (a, b, c) = (query @ key.T).softmax(-1), attention_factors(query, key)
    assert (a @ b @ c - exact).norm() < 0.1 * exact.norm()


def test_ibmil_clusters_the_training_bags_and_no_filler():
    pooling, batch = network(small("ibmil")).pooling, packed(random_bags(*[4] * 6))
    with torch.no_grad():
        pooling.begin_stage(1, [(batch, torch.arange(6)[None] < 3)])
        vectors = pooling.first.aggregator(batch).vectors[0, :3, 0]
    torch.testing.assert_close(pooling.confounders[0].unique(dim=0), vectors.unique(dim=0))


def test_mhim_hides_the_top_tile_and_a_tenth_of_the_rest_but_never_all():
    pooling, batch = network(small("mhim")).pooling, packed(random_bags(1, 400))
    scores = pooling.teacher(batch).scores
    kept = pooling._kept(batch, scores, 0)[0]
    assert kept[0].tolist() == [True] + [False] * 399
    assert 335 < kept[1].sum() < 370 and not kept[1, scores[0, 1, 0].topk(8).indices].any()
