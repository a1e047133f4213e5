"""A belief network."""

from collections.abc import Mapping

from minrisk.errors import InputError
from minrisk.labels import FrozenMap, Name
from minrisk.networks.graph import topological_order
from minrisk.networks.node import Node, check_states, checked


class Network:
    """A directed acyclic graph of discrete variables, each with a table P(variable | parents)."""

    def __init__(self, nodes: Mapping[Name, Node], *, title: str | None = None) -> None:
        if not nodes:
            raise InputError("A network needs at least one node.")
        topological_order({name: node.parents for name, node in nodes.items()})
        states = {name: node.states for name, node in nodes.items()}
        for name in nodes:
            check_states(name, states[name])
        self.nodes = FrozenMap({name: checked(name, node, states) for name, node in nodes.items()})
        self.title = title
