"""The check that an argument is a model."""

from minrisk.errors import InputError
from minrisk.models.base import BaseModel


def check_model(model: object) -> None:
    if not isinstance(model, BaseModel):
        raise InputError(
            f"A {type(model).__name__} is no model. Pass a Model, or network.model(variable) for a network."
        )
