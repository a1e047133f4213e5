"""What a drawing of a network or influence diagram says of each node."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.core.base.errors import InputError, TooLargeError
from minrisk.core.base.labels import Label, Matcher, Name
from minrisk.networks.discrete_node import Node
from minrisk.networks.gaussian_node import GaussianNode, all_parents
from minrisk.networks.inference.structure import Evidence, Likelihoods
from minrisk.networks.influence import Choice, InfluenceDiagram, Kind, Utility, kind_of
from minrisk.networks.network import Network
from minrisk.plot.lettering import number
from minrisk.plot.palette import INK, NEUTRAL, class_colour, tint
from minrisk.plot.spread import check_drawable

FILLS = {"chance": "#ffffff", "decision": "#eaf1f7", "utility": "#fbf3dc"}
_MOST_STATES = 8


@dataclass(frozen=True)
class Card:
    """One node. Each of its `bars` is a state, its probability and a colour.

    `strengths` has that of the arc from each parent, where it is known.
    """

    title: str
    kind: Kind
    parents: tuple[Name, ...]
    bars: tuple[tuple[str, float, str], ...]
    remark: str
    found: bool
    strengths: Mapping[Name, float]
    condition: str = ""  # Written on the arrow that leads to it.


def cards_of(
    network: Network | InfluenceDiagram,
    evidence: Evidence | None,
    likelihoods: Likelihoods | None,
    target: Name | None,
    *,
    bars: bool,
) -> dict[Name, Card]:
    check_drawable(network, Network | InfluenceDiagram, "a Network or an InfluenceDiagram")
    if isinstance(network, InfluenceDiagram) and likelihoods:
        raise InputError("An influence diagram takes no likelihoods. Give each finding as one state.")
    names, found = list(network.nodes), network.findings(evidence)
    coloured = None if target is None else names[Matcher(names).index(target, "nodes")]
    weighed = {names[Matcher(names).index(name, "nodes")] for name in likelihoods or ()}
    marginals, utilities = _posteriors_and_utilities(network, found, likelihoods) if bars else ({}, {})
    strengths, cards = getattr(network, "strengths", None) or {}, {}
    for name, node in network.nodes.items():
        marked = name in found or name in weighed
        remarks = [f"expected {number(utilities[name], 4)}"] if name in utilities else []
        if isinstance(node, GaussianNode):
            remarks += _of_number(found.get(name), marginals.pop(name, None))
        elif name in found and not bars:
            remarks.append(f"= {found[name]}")
        if name in weighed:
            remarks.append("uncertain finding")
        colour = INK if marked else tint(NEUTRAL, 0.8)
        shown = _bars(marginals.get(name, {}), None if name == coloured else colour)
        parents = all_parents(node)
        known = {parent: strengths[parent, name] for parent in parents if (parent, name) in strengths}
        title = node.title or str(name)
        cards[name] = Card(title, kind_of(node), parents, shown, ", ".join(remarks), marked, known)
    return cards


def arc_width(strength: float) -> float:
    """The width of an arc of this strength, in points."""
    return 0.7 + 1.9 * strength**2


def _of_number(finding: Any, density: Any) -> list[str]:
    """The value that was found; or the mean ± the sd, to the digits that the sd leaves meaningful."""
    if finding is not None:
        return [f"= {number(finding, 10)}"]
    if density is None:
        return []
    mean, sd = float(density.mean[0]), float(density.sd[0])
    return [f"{number(round(mean, 2 - int(np.floor(np.log10(sd)))), 15)} ± {number(sd, 3)}"]


def _posteriors_and_utilities(
    network: Network | InfluenceDiagram, found: Mapping[Name, Label], likelihoods: Likelihoods | None
) -> tuple[dict[Name, Any], dict[Name, float]]:
    """Each variable's posterior, and each utility's expected value."""
    try:
        acting = network if isinstance(network, Network) else _following_policies(network, found)
        utilities = {}
        for name, node in network.nodes.items():
            if isinstance(node, Utility):
                chances = list(acting.joint(node.parents, found).values()) if node.parents else [1.0]
                utilities[name] = float(node.table.ravel() @ chances)
        return acting.marginals(found, likelihoods=likelihoods), utilities
    except TooLargeError as error:
        raise TooLargeError(f"{error} To draw the graph alone, pass bars=False.") from None


def _following_policies(diagram: InfluenceDiagram, found: Mapping[Name, Label]) -> Network:
    """The network in which each decision is a function of what is known: its best policy."""
    policies, nodes = diagram.solve(found).policies, {}
    for name, node in diagram.nodes.items():
        if isinstance(node, Node):
            nodes[name] = node
        elif isinstance(node, Choice) and name in found:
            nodes[name] = Node(node.states, np.eye(len(node.states))[node.states.index(found[name])])
        elif isinstance(node, Choice):
            nodes[name] = policies[name].as_node()
    return Network(nodes)


def _bars(posterior: Mapping[Label, float], colour: str | None) -> tuple[tuple[str, float, str], ...]:
    """A bar for each state; of many, the likeliest and one for the rest. Classes have no one `colour`."""
    bars = [(str(s), p, colour or class_colour(i)) for i, (s, p) in enumerate(posterior.items())]
    if len(bars) <= _MOST_STATES:
        return tuple(bars)
    ranked = sorted(bars, key=lambda bar: -bar[1])
    kept, rest = ranked[: _MOST_STATES - 1], ranked[_MOST_STATES - 1 :]
    others = f"{len(rest)} more", sum(p for _, p, _ in rest), tint(INK, 0.35)
    return (*(bar for bar in bars if bar in kept), others)
