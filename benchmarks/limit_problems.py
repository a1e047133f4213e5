"""Random problems under limits, each also written out as the linear programme over all its rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit

import minrisk as mr


class Problem(NamedTuple):
    rule: mr.Rule
    rows: dict
    limits: list
    risks: np.ndarray  # (rows, actions)
    sides: list  # Of (action, each row's part, bound).

    def solved_by_scipy(self):
        """The least mean risk."""
        n, actions = self.risks.shape
        left = [sparse.kron(n * parts[None], np.eye(actions)[[action]]) for action, parts, _ in self.sides]
        bounds, wholes = [n * bound for *_, bound in self.sides], sparse.kron(sparse.eye(n), np.ones(actions))
        return linprog(self.risks.ravel(), sparse.vstack(left), bounds, wholes, np.ones(n)).fun / n

    def risk_of(self, rule):
        """Its mean risk, and the most by which it passes a bound."""
        chances = rule.action_probabilities(self.rows)
        excess = max(parts @ chances[:, action] - bound for action, parts, bound in self.sides)
        return (chances * self.risks).sum() / len(chances), excess


def problem(seed, n, *, actions=None, limits=None, values=None):
    """The bounds are those that some other rule just meets. With `values`, there are so many posteriors."""
    rng = np.random.default_rng(seed)
    actions, classes = actions or rng.integers(2, 6), rng.integers(2, 5)
    p = rng.dirichlet(np.full(classes, rng.choice([0.3, 1, 3])), n)
    p = p if values is None else p[rng.integers(0, values, n)]
    matrix = rng.random((actions, classes)) * 10 ** rng.uniform(-2, 3)
    amount, group = rng.lognormal(3, 1, n), rng.integers(0, rng.integers(2, 5), n)
    other = np.eye(actions)[(p @ rng.random((classes, actions))).argmin(axis=1)]
    other = 0.6 * other + 0.4 * rng.dirichlet(np.ones(actions))
    stated, sides = [], []
    for _ in range(limits or rng.integers(1, 6)):
        action, label, sign = int(rng.integers(actions)), int(rng.integers(classes)), rng.choice([1, -1])
        taken, bound = other[:, action], "at_most" if sign > 0 else "at_least"
        kind = rng.choice(["share", "among", "finds", "spend", "by"])
        if kind == "by":
            parts = [(group == each) / (group == each).sum() for each in np.unique(group)]
            gap = np.ptp([each @ taken for each in parts])
            stated.append(mr.Limit(action, by="group", within=gap))
            sides += [(action, one - two, gap) for one in parts for two in parts if one is not two]
        elif kind == "finds":
            precision = p[:, label] @ taken / taken.sum()
            stated.append(mr.Limit(action, finds=label, **{bound: precision}))
            sides.append((action, sign * (p[:, label] - precision) / n, 0))
        else:
            parts, options = {
                "share": (np.full(n, 1 / n), {}),
                "among": (p[:, label] / p[:, label].sum(), {"among": label}),
                "spend": (0.1 * amount / n, {"spend": "0.1 * amount"}),
            }[kind]
            stated.append(mr.Limit(action, **options, **{bound: parts @ taken}))
            sides.append((action, sign * parts, sign * parts @ taken))
    loss = mr.Loss.from_matrix(matrix, actions=range(actions), classes=range(classes), rows_are="actions")
    rows = {f"p{label}": p[:, label] for label in range(classes)} | {"amount": amount, "group": group}
    model = mr.Scores({label: f"p{label}" for label in range(classes)})
    return Problem(mr.Rule(model, loss), rows, stated, p @ matrix.T, sides)


SCORES = mr.Scores({"bad": "score"}, classes=["good", "bad"])


def scored(seed, n, slope=1.0, offset=0.0):
    """Rows in three groups, whose `score` is their true chance `p` of being bad, with its log-odds bent."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, 3, n)
    log_odds = rng.normal(-1.5 + 0.6 * group, 1.5)
    outcome = np.where(rng.random(n) < expit(log_odds), "bad", "good")
    rows = {"score": expit(slope * log_odds + offset), "p": expit(log_odds), "group": group}
    return rows | {"amount": rng.lognormal(0, 0.7, n), "outcome": outcome}


def true_value(rule, limit, rows):
    """What a limit bounds, on many `scored` rows, by their true chances."""
    taken = rule.action_probabilities(rows)[:, rule.loss.actions.index(limit.action)]
    members = {None: 1 + 0 * rows["p"], "bad": rows["p"], "good": 1 - rows["p"]}[limit.finds or limit.among]
    if limit.finds:
        return taken @ members / taken.sum() if taken.any() else 1.0
    if limit.by:
        return np.ptp(np.bincount(rows["group"], taken * members) / np.bincount(rows["group"], members))
    return taken @ (members * (rows["amount"] if limit.spend else 1)) / members.sum()


def holds(rule, rows):
    return all(
        (limit.at_least or 0) <= true_value(rule, limit, rows) <= (limit.at_most or limit.within or 1)
        for limit in rule.limits
    )
