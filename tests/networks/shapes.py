"""Networks of regular shapes, whose answers have closed forms."""

import numpy as np

import minrisk as mr


def naive_bayes(hits):
    """A fair class, a or b, and a child for each pair (P(yes | a), P(yes | b))."""
    children = {
        f"x{i}": mr.Node(["yes", "no"], [[p, 1 - p] for p in pair], ["class"]) for i, pair in enumerate(hits)
    }
    return mr.Network({"class": mr.Node(["a", "b"], [0.5, 0.5]), **children})


def findings_on(net):
    return {name: "yes" for name in net.nodes if name != "class"}


def chain(length, step):
    states = range(len(step))
    later = {i: mr.Node(states, step, [i - 1]) for i in range(1, length)}
    return mr.Network({0: mr.Node(states, np.full(len(step), 1 / len(step))), **later})


def pairwise_effects(causes):
    """Fair causes, and a noisy-OR effect of each two. Observing the effects ties all the causes together."""
    nodes = {f"c{i}": mr.Node(["yes", "no"], [0.5, 0.5]) for i in range(causes)}
    for i, j in zip(*np.triu_indices(causes, 1), strict=True):
        nodes[f"e{i}_{j}"] = mr.Node.noisy_or(["yes", "no"], {f"c{i}": 0.02, f"c{j}": 0.02}, leak=0.1)
    return mr.Network(nodes)
