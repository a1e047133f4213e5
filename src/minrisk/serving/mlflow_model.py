"""A rule as a folder that MLflow loads and serves. It calls `_load_pyfunc` here, and unpickles nothing."""

import json
import os
import platform
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

from minrisk import __version__
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import match_names
from minrisk.core.decision.loss import Loss
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.table import as_rows
from minrisk.core.rules.draws import ID
from minrisk.core.rules.rule import Rule, as_rule
from minrisk.saving.documents import to_json
from minrisk.saving.files import load
from minrisk.serving.answering import Answerer


def to_mlflow(model: PosteriorModel | Rule, folder: str | os.PathLike[str], loss: Loss | None = None) -> None:
    """Write a rule as an MLflow model, for `mlflow.pyfunc.load_model` and `mlflow models serve`.

    Its `predict` takes rows as `Rule.decide` does. It gives a pandas frame of any `id`, then `action`,
    `risk`, `p_<class>` and `propensity`. The folder holds the rule as JSON and a copy of minrisk's source,
    and no pickle. Writing it does not need MLflow.

    Parameters
    ----------
    model, loss
        A rule; or a model and its loss.
    folder
        One that is empty, or does not exist yet.
    """
    rule, root = as_rule(model, loss), Path(folder)
    needs = [each for each in metadata.requires("minrisk") or () if "extra ==" not in each]
    needs += ["mlflow", "pandas"]
    python, environments = platform.python_version(), {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}
    loader = {"loader_module": __name__, "data": "rule.json", "code": "code", "python_version": python}
    flavors = {"python_function": loader | {"env": environments}}
    documents = {  # JSON is YAML too.
        "python_env.yaml": {"python": python, "dependencies": ["-r requirements.txt"]},
        "conda.yaml": {
            "name": "minrisk",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": needs}],
        },
        "MLmodel": {"flavors": flavors, "signature": _signature(rule), "metadata": {"minrisk": __version__}},
    }
    files = {"rule.json": to_json(rule), "requirements.txt": "\n".join(needs) + "\n"}
    files |= {name: json.dumps(document, indent=2) + "\n" for name, document in documents.items()}
    try:
        if root.exists() and any(root.iterdir()):
            raise InputError(f"The folder {root} is not empty. Name a new one.")
        shutil.copytree(
            Path(__file__).parents[1], root / "code/minrisk", ignore=shutil.ignore_patterns("__pycache__")
        )
        for name, text in files.items():  # MLmodel comes last, so half a folder is no model.
            (root / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {root}: {error.strerror or error}. Name another folder.") from None


def _signature(rule: Rule) -> dict[str, str] | None:
    """The schema reads the cells. Under stricter types MLflow would refuse whole numbers, or blanks."""
    if not all(isinstance(name, str) for name in rule.model.features):
        return None
    names = dict.fromkeys([*Answerer(rule).fields, *rule.keys, ID])
    numbers = ["risk", *(f"p_{label}" for label in rule.loss.classes), "propensity"]
    outputs = [{"name": "action", "type": "any"}, *({"name": name, "type": "double"} for name in numbers)]
    inputs = [{"name": name, "type": "any", "required": False} for name in names]
    return {"inputs": json.dumps(inputs), "outputs": json.dumps(outputs)}


class _Predictor:
    def __init__(self, rule: Rule) -> None:
        self.rule = rule

    def predict(self, rows: Any, params: object = None) -> Any:
        decisions = self.rule.decide(rows)
        frame = decisions.to_pandas().assign(propensity=decisions.propensity)
        for name in match_names([ID], (table := as_rows(rows)).names).values():
            frame.insert(0, ID, table.labels(name).decoded())
        return frame


def _load_pyfunc(path: str) -> _Predictor:
    return _Predictor(load(path))
