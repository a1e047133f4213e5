"""A strategy as a flow chart."""

from matplotlib.axes import Axes

from minrisk.core.base.labels import Name
from minrisk.networks.influence import Kind
from minrisk.plot.beliefs import Card
from minrisk.plot.graphs import draw_cards
from minrisk.plot.lettering import percent
from minrisk.plot.spread import check_drawable
from minrisk.theory.strategies.protocol import Strategy

_MOST_STEPS = 30


def strategy(strategy: Strategy, *, ax: Axes | None = None) -> Axes:
    """A strategy's steps, numbered as it prints them, with the result that leads to each and to each action.

    A step that is reached in several ways is drawn once, and so are only the first thirty.
    """
    check_drawable(strategy, Strategy, "the result of strategy")
    lines = [line for line in strategy.lines() if line.step <= _MOST_STEPS]
    titles = {line.step: f"{line.step}. {line.do}" for line in lines}
    cards: dict[Name, Card] = {1: Card(titles[1], "chance", (), (), strategy.scope, False, {})}
    for at, line in enumerate(lines):
        is_new = line.place + 1 in titles and line.place + 1 not in cards
        key, title = (line.place + 1, titles[line.place + 1]) if is_new else (f"end {at}", line.then)
        kind: Kind = "decision" if line.place < 0 else "chance"
        share = f"{percent(line.share)} of cases" if line.place < 0 else ""
        if line.place >= _MOST_STEPS:
            share = "not drawn: see the table"
        cards[key] = Card(title, kind, (line.step,), (), share, False, {}, line.result or "any case")
    return draw_cards(cards, ax)
