"""Random networks, and the answers about them that the full joint table gives."""

import math

import numpy as np

import minrisk as mr


def random_network(seed, *, most_variables=8, zeros=0.25):
    """Declared in a shuffled order, with one to four states a variable, and with zeros and repeated rows."""
    random = np.random.default_rng(seed)
    sizes = random.choice([1, 2, 3, 4], size=random.integers(2, most_variables + 1), p=[0.06, 0.5, 0.3, 0.14])
    nodes = {}
    for i, size in enumerate(sizes):
        parents = random.permutation(i)[: random.integers(0, 4)]
        table = random.random((math.prod(sizes[parents]), size))
        table[random.random(table.shape) < zeros] = 0
        table[table.sum(axis=1) == 0, random.integers(size)] = 1
        table[random.random(len(table)) < 0.2] = table[0]
        table = (table / table.sum(axis=1, keepdims=True)).reshape(*sizes[parents], size)
        nodes[f"v{i}"] = mr.Node([f"s{k}" for k in range(size)], table, [f"v{p}" for p in parents])
    return mr.Network({name: nodes[name] for name in random.permutation(list(nodes)).tolist()})


def random_evidence(net, random, share=0.3):
    """Findings drawn with no regard to the tables, so that some are impossible."""
    chosen = [name for name in net.nodes if random.random() < share]
    return {name: str(random.choice(net.nodes[name].states)) for name in chosen}


def random_likelihoods(net, random, share=0.2):
    chosen = [name for name in net.nodes if random.random() < share]
    return {name: random.choice([0, 0.3, 1, 2.5], size=len(net.nodes[name].states)) for name in chosen}


def enumerated(net, variables, evidence=None, likelihoods=None):
    """P(variables, evidence), weighted by the likelihoods, with one axis for each variable."""
    axis = {name: number for number, name in enumerate(net.nodes)}
    operands = []
    for name, node in net.nodes.items():
        operands += [node.table, [axis[member] for member in (*node.parents, name)]]
    for name, state in (evidence or {}).items():
        if state is not None:
            operands += [np.array([float(s == state) for s in net.nodes[name].states]), [axis[name]]]
    for name, weights in (likelihoods or {}).items():
        operands += [np.asarray(weights, dtype=float), [axis[name]]]
    return np.einsum(*operands, [axis[name] for name in variables])


def posterior(net, variables, evidence=None, likelihoods=None):
    """P(variables | evidence), or NaN where the evidence is impossible."""
    joint = enumerated(net, variables, evidence, likelihoods)
    return joint / (joint.sum() or np.nan)


def as_columns(net, cases):
    return {name: [case.get(name) for case in cases] for name in net.nodes if any(name in c for c in cases)}


def with_blanks(frame, share):
    """The columns of a frame as lists, with this share of the cells blank."""
    random = np.random.default_rng(12345)  # Not a seed that drew the frame, or blanks would follow values.
    return {
        name: [None if random.random() < share else cell for cell in column]
        for name, column in frame.to_dict(as_series=False).items()
    }
