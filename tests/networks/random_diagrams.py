"""Small random influence diagrams, with zeros in their tables."""

import numpy as np

import minrisk as mr


def random_diagram(seed, *, chances=4, decisions=2, utilities=2):
    """The decisions d0, d1, … are listed, and can be taken, in that order."""
    rng = np.random.default_rng(seed)
    kinds = rng.permutation(["c"] * chances + ["d"] * decisions).tolist() + ["u"] * utilities
    nodes, sizes = {}, {}
    for at, kind in enumerate(kinds):
        name = f"{kind}{kinds[:at].count(kind)}"
        parents = rng.permutation(list(sizes))[: rng.integers(2 if kind == "d" else 4)].tolist()
        shape = [sizes[parent] for parent in parents]
        if kind == "u":
            nodes[name] = mr.Utility(rng.normal(size=shape) * 10, parents)
            continue
        sizes[name] = int(rng.choice([2, 2, 2, 3]))
        states = [f"s{code}" for code in range(sizes[name])]
        weights = rng.random((*shape, len(states)))
        weights[(weights < 0.25) & (weights < weights.max(axis=-1, keepdims=True))] = 0
        table = weights / weights.sum(axis=-1, keepdims=True)
        nodes[name] = mr.Choice(states, parents) if kind == "d" else mr.Node(states, table, parents)
    return mr.InfluenceDiagram(nodes)
