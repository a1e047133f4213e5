"""Networks and diagrams in hand-written TOML and in JSON."""

import json
from pathlib import Path

import numpy as np
import pytest

import minrisk as mr

SAVED = Path(__file__).parents[1] / "saved"
PARENTS = """
[nodes.flu]
states = ["severe", "mild", "no"]
table = { severe = 0.1, no = 0.9 }
[nodes.cold]
states = [true, false]
table = [0.2, 0.8]
[nodes.fever]
"""
BINARY = 'states = ["yes", "no"]\n'
TABLED = BINARY + 'parents = ["flu", "cold"]\n'


@pytest.fixture
def fever(tmp_path):
    def load(fields):
        (tmp_path / "net.toml").write_text(PARENTS + fields)
        return mr.load(tmp_path / "net.toml").nodes["fever"]

    return load


@pytest.mark.parametrize(
    "table",
    [
        "table = [[[1, 0], [1, 0]], [[0.6, 0.4], [0.5, 0.5]], [[0.5, 0.5], [0, 1]]]",
        'table.severe = "yes"\ntable.mild = [[0.6, 0.4], [0.5, 0.5]]\ntable.no = [[0.5, 0.5], "no"]',
        'default = [0.5, 0.5]\ntable.no.false.no = 1\ntable.Mild.true = [0.6,0.4]\ntable.severe = "yes"',
    ],
)
def test_a_table_may_be_nested_in_order_or_by_name(fever, table):
    assert fever(TABLED + table).table[..., 0].tolist() == [[1, 1], [0.6, 0.5], [0.5, 0]]


def test_noisy_or_multiplies_the_chances_of_escaping_each_cause(fever):
    node = fever(BINARY + "noisy_or = { Flu = { severe = 0.9, mild = 0.5 }, cold = 0.2 }\nleak = 0.1")
    assert node.parents == ("flu", "cold")
    np.testing.assert_allclose(node.table[..., 1], 0.9 * np.outer([0.1, 0.5, 1], [0.8, 1]))


def test_noisy_max_multiplies_the_chances_of_staying_at_or_below_each_grade(fever):
    node = fever(
        'states = ["high", "low", "none"]\nparents = ["cold", "flu"]\nleak = [0, 0.1, 0.9]\n'
        "noisy_max.flu.severe = [0.7, 0.2, 0.1]\nnoisy_max.cold = [[0.1, 0.4, 0.5], [0, 0, 1]]"
    )
    np.testing.assert_allclose(node.table[0, 0], [1 - 0.3 * 0.9, 0.3 * 0.9 - 0.045, 0.1 * 0.5 * 0.9])
    np.testing.assert_allclose(node.table[1, 1], [0, 0.1, 0.9])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (TABLED + 'table.severe = "yes"', "no entry for flu = 'mild', cold = True"),
        (TABLED + 'table.sever = "yes"', "states of 'flu'.*Did you mean 'severe'"),
        (TABLED + "table = [0.5, 0.5]", "an entry for each state of 'flu'"),
        (TABLED + "table.mild = [0.9, 0.1]", "flu = 'mild': cold = True: .*each state of 'fever'"),
        (TABLED + "default = [0.5, 0.4]", "sums to 0.9"),
        (TABLED + 'default = [0.5, "0.5"]', "Expected a finite number"),
        (TABLED + "default = [nan, 0.5]", "Expected a finite number"),
        (TABLED + 'table.mild = "yes"\ntable.MILD = "no"', "named twice"),
        (TABLED, "It has no table"),
        (TABLED + "tabel = 1", "Did you mean 'table'"),
        (TABLED + "noisy_or.cold = 0.5", "exactly its noisy causes"),
        (BINARY + "noisy_or.flu = 0.5", "The cause 'flu': One number suits only"),
        (BINARY + "noisy_or.cold = 1.5", "effect of 'cold' holds 1.5"),
        (BINARY + "noisy_or.cold = 0.5\nleak = [0.1, 0.9]", "one probability"),
        (BINARY + "noisy_or.could = 0.5", "Did you mean 'cold'"),
        (BINARY + "table = [0.5, 0.5]\nleak = 0.1", "It has table and leak"),
        (BINARY + 'kind = "decision"\ntable = [0.5, 0.5]', "only states and parents"),
        (BINARY + 'kind = "utility"\ntable = 1', "has no states"),
        ('kind = "choice"', "must be one of 'chance', 'decision', 'utility'"),
        ("table = [1]", "has no states"),
        ('states = "yes"', "states"),
    ],
)
def test_mistakes_are_refused_naming_the_file_and_the_node(fever, fields, message):
    with pytest.raises(mr.InputError, match=f"net.toml: .*'fever'.*{message}"):
        fever(fields)


@pytest.mark.parametrize("shorthand", ['default = "yes"', "noisy_or = {@}"])
def test_shorthand_for_a_huge_table_is_refused(fever, shorthand):
    names = [f"cause{at}" for at in range(30)]
    causes = "".join(f"[nodes.{name}]\n{BINARY}table = [0.5, 0.5]\n" for name in names)
    shorthand = shorthand.replace("@", ", ".join(f"{name} = 0.5" for name in names))
    with pytest.raises(mr.TooLargeError, match="'fever': its table of 2,147,483,648 cells"):
        fever(f"{BINARY}parents = {names}\n{shorthand}\n{causes}")


def test_the_fish_example_has_the_textbook_probabilities(examples):
    fish = mr.load(examples / "networks/fish.toml")
    assert fish.query("fish")["salmon"] == pytest.approx(0.445)
    assert fish.query("fish", {"lightness": "light", "locale": "south"})["salmon"] == pytest.approx(114 / 156)


def test_json_keeps_the_types_of_labels(tmp_path):
    network = mr.Network({7: mr.Node([True, False], [0.1, 0.9]), "b": mr.Node([1, 2.5], np.eye(2), [7])})
    mr.save(network, tmp_path / "net.json")
    back = mr.load(tmp_path / "net.json")
    assert repr([(name, node.states) for name, node in back.nodes.items()]) == repr(
        [(7, (True, False)), ("b", (1, 2.5))]
    )


@pytest.mark.parametrize("priors", [None, {"salmon": 0.1, "sea bass": 0.9}])
def test_a_networks_model_is_saved_with_its_priors(examples, tmp_path, priors):
    model = mr.load(examples / "networks/fish.toml").model("fish")
    model = model.with_priors(priors) if priors else model
    mr.save(model, tmp_path / "model.json")
    back = mr.load(tmp_path / "model.json")
    np.testing.assert_allclose(back.posterior({"width": "thin"}), model.posterior({"width": "thin"}), 1e-15)


def test_files_of_version_1_still_open(examples):
    assert mr.load(SAVED / "network_fish_v1.json") == mr.load(examples / "networks/fish.toml")
    assert mr.load(SAVED / "network_oil_diagram_v1.json").solve().expected_utility == pytest.approx(22.5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows": [[0.5, 0.5]]}, "Node 'fish': Its table needs 8 rows of 2 numbers"),
        ({"name": "season"}, "'season' stands twice"),
        ({"kind": "decision"}, "Node 'fish': A decision has no table"),
        ({"colour": "red"}, "unknown field `colour`"),
    ],
)
def test_damaged_json_is_refused(tmp_path, change, message):
    fields = json.loads((SAVED / "network_fish_v1.json").read_text())
    fields["nodes"][2].update(change)
    (tmp_path / "net.json").write_text(json.dumps(fields))
    with pytest.raises(mr.InputError, match=message):
        mr.load(tmp_path / "net.json")
