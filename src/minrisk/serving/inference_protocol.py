"""Cases and answers as the tensors of the Open Inference Protocol, in JSON or its binary extension."""

import json
import math
from typing import Annotated, Any

import msgspec
import numpy as np

from minrisk.core.base.errors import InputError, listing
from minrisk.core.base.labels import Matcher, match_names
from minrisk.core.rules.draws import ID
from minrisk.serving.answering import Answerer, Record

JSON_LENGTH = "Inference-Header-Content-Length"
_DTYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{sign}INT{8 * size}": f"<{sign.lower() or 'i'}{size}" for sign in ("", "U") for size in (1, 2, 4, 8)
}
_OUTPUTS = {"id": "BYTES", "action": "BYTES", "cautions": "BYTES"}
_OUTPUTS |= {"risk": "FP64", "probabilities": "FP64", "propensity": "FP64"}
_Size = Annotated[int, msgspec.Meta(ge=0)]


class Parameters(msgspec.Struct, frozen=True):
    binary_data_size: _Size | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False


class Output(msgspec.Struct):
    name: str
    parameters: Parameters | None = None


class Input(Output, kw_only=True):
    shape: Annotated[list[_Size], msgspec.Meta(max_length=2)]
    datatype: str
    data: list[Any] = []


class InferenceRequest(msgspec.Struct):
    inputs: Annotated[list[Input], msgspec.Meta(min_length=1)]
    id: str | None = None
    outputs: list[Output] | None = None
    parameters: Parameters | None = None

    def __post_init__(self) -> None:
        for output in self.outputs or ():
            output.name = list(_OUTPUTS)[Matcher(_OUTPUTS).index(output.name, "outputs")]

    def cases(self, binary: bytes, answerer: Answerer) -> list[Record]:
        """From a tensor for each field, or one of all the fields in the order of the metadata."""
        columns, fields, start = dict[str, list[Any]](), list(answerer.fields), 0
        for tensor in self.inputs:
            size = (tensor.parameters or Parameters()).binary_data_size
            if size is None:
                cells = [cell for row in tensor.data for cell in (row if type(row) is list else [row])]
            else:
                cells, start = _unpacked(tensor, binary[start : start + size]), start + size
            width = math.prod(tensor.shape[1:])
            is_whole = len(self.inputs) == 1 or width > 1
            names = fields if is_whole and not match_names([*fields, ID], [tensor.name]) else [tensor.name]
            if len(cells) != math.prod(tensor.shape) or width != len(names) or columns.keys() & names:
                raise InputError(
                    f"Input {tensor.name!r} has the shape {tensor.shape} and {len(cells):,} values. "
                    "Give each field once, with the shape [cases]; or one input with the shape "
                    f"[cases, {len(fields)}], of {listing(fields)}."
                )
            columns |= {name: cells[at::width] for at, name in enumerate(names)}
        if len(set(map(len, columns.values()))) > 1:
            raise InputError(
                "The inputs differ in length. Give each a value for every case, or NaN for none."
            )
        return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]

    def reply(self, answers: list[Record], name: str, answerer: Answerer) -> tuple[Record, bytes]:
        """The response, and the binary data that follows it."""
        outputs, binary, classes = list[Record](), b"", list(map(str, answerer.rule.loss.classes))
        for output in self.outputs or map(Output, _OUTPUTS):
            cells, shape = [answer[output.name] for answer in answers], [len(answers)]
            if output.name == "probabilities":
                cells, shape = [row.get(label) for row in cells for label in classes], [*shape, len(classes)]
            elif _OUTPUTS[output.name] == "BYTES":
                cells = [
                    "\n".join(cell) if type(cell) is list else "" if cell is None else str(cell)
                    for cell in cells
                ]
            tensor: Record = {"name": output.name, "datatype": _OUTPUTS[output.name], "shape": shape}
            asked = (output.parameters or Parameters()).binary_data
            if (self.parameters or Parameters()).binary_data_output if asked is None else asked:
                binary += (packed := _packed(cells, _OUTPUTS[output.name]))
                outputs.append(tensor | {"parameters": {"binary_data_size": len(packed)}})
            else:
                outputs.append(tensor | {"data": cells})
        head = {"model_name": name, "model_version": answerer.fingerprint, "outputs": outputs}
        return head | ({} if self.id is None else {"id": self.id}), binary


def metadata(name: str, answerer: Answerer) -> Record:
    classes = answerer.rule.loss.classes
    kinds = {field: "FP64" if field in answerer.numbers else "BYTES" for field in answerer.fields}
    inputs, outputs = _described(kinds), _described(_OUTPUTS)
    outputs["probabilities"] |= {"shape": [-1, len(classes)], "parameters": {"classes": json.dumps(classes)}}
    head = {"name": name, "versions": [answerer.fingerprint], "platform": "minrisk"}
    return head | {"inputs": list(inputs.values()), "outputs": list(outputs.values())}


def _described(datatypes: dict[str, str]) -> dict[str, Record]:
    return {name: {"name": name, "datatype": kind, "shape": [-1]} for name, kind in datatypes.items()}


def _unpacked(tensor: Input, data: bytes) -> list[Any]:
    """Text comes as each cell's length in four bytes, and then the cell."""
    try:
        if tensor.datatype != "BYTES":
            return list(np.frombuffer(data, _DTYPES[tensor.datatype]).tolist())
        cells, end = [], 0
        while (start := end + 4) <= len(data):
            end = start + int.from_bytes(data[end:start], "little")
            cells.append(data[start:end].decode())
        if end == len(data):
            return cells
    except (KeyError, ValueError):
        pass
    raise InputError(
        f"The data of {tensor.name!r} is not {tensor.datatype}. Check its datatype and its size."
    )


def _packed(cells: list[Any], datatype: str) -> bytes:
    if datatype != "BYTES":
        return np.array(cells, _DTYPES[datatype]).tobytes()
    return b"".join(len(text).to_bytes(4, "little") + text for text in map(str.encode, cells))
