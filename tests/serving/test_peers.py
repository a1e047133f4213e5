"""The Open Inference Protocol, MLflow and schemathesis."""

import json
import subprocess
import sys
from urllib.error import HTTPError

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import minrisk as mr
from minrisk.serving.inference_protocol import JSON_LENGTH
from tests.serving.servers import LOSS, MODEL, RULE

INFER = "/v2/models/rule/infer"
ROWS = {"x": [2, np.nan, -3], "job": ["b", "a", ""]}
EXPECTED = RULE.decide(ROWS)


def tensor(name, data, shape=None, datatype="FP64"):
    return {
        "name": name,
        "data": data,
        "shape": [len(data)] if shape is None else shape,
        "datatype": datatype,
    }


@pytest.mark.parametrize(
    "inputs",
    [
        [tensor("job", ROWS["job"], datatype="BYTES"), tensor("x", ROWS["x"])],
        [tensor("job", ROWS["job"], [3, 1], "BYTES"), tensor("x", [[2], [None], [-3]], [3, 1])],
        [tensor("input-0", [[2, "b"], [None, "a"], [-3, None]], [3, 2], "BYTES")],
    ],
)
def test_tensors_give_the_librarys_answers(client, inputs):
    reply = client.send(INFER, {"id": "q1", "inputs": inputs}).json
    outputs = {each["name"]: each for each in reply["outputs"]}
    assert (reply["id"], outputs["action"]["data"]) == ("q1", EXPECTED.action.tolist())
    found = outputs["probabilities"]
    assert np.reshape(found["data"], found["shape"]) == approx(EXPECTED.posterior)


@pytest.mark.parametrize(("datatype", "numbers"), [("INT16", b"\2\0\xfd\xff"), ("FP16", b"\0\x40\0\xc2")])
def test_the_binary_extension_is_read_and_written(client, datatype, numbers):
    inputs = [
        {"name": "x", "shape": [2], "datatype": datatype, "parameters": {"binary_data_size": 4}},
        {"name": "job", "shape": [2], "datatype": "BYTES", "parameters": {"binary_data_size": 9}},
    ]
    outputs = [{"name": name, "parameters": {"binary_data": True}} for name in ("action", "risk")]
    head = json.dumps({"inputs": inputs, "outputs": outputs}).encode()
    data, headers = numbers + b"\1\0\0\0b\0\0\0\0", {JSON_LENGTH: str(len(head))}
    reply = client.send(INFER, head + data, headers)
    binary = reply.body[int(reply.headers[JSON_LENGTH]) :]
    assert binary[:22] == b"\7\0\0\0decline\7\0\0\0approve"
    assert np.frombuffer(binary[22:]) == approx(EXPECTED.risk[[0, 2]])
    assert [client.send(INFER, head + data[:cut], headers).status for cut in (0, 3, 8, 12)] == [400] * 4


@pytest.mark.parametrize(
    ("request_", "said"),
    [
        ({"inputs": [tensor("x", [1], [-1])]}, "shape"),
        ({"inputs": [tensor("x", [1], -1)]}, "shape"),
        ({"inputs": [tensor("x", [1, 2], [3])]}, "the shape [3] and 2 values"),
        ({"inputs": [tensor("x", [1], [10**18, 10**18])]}, "and 1 values"),
        ({"inputs": [tensor("x", [1]), tensor("x", [2])]}, "each field once"),
        ({"inputs": [tensor("x", [1]), tensor("job", ["a", "b"])]}, "differ in length"),
        ({"inputs": [tensor("job", "a", [1], "BYTES")]}, "data"),
        ({"inputs": [tensor("x", ["high"])]}, "should hold numbers"),
        ({"inputs": [tensor("x", [1])], "outputs": [{"name": "score"}]}, "'score' is not one of the outputs"),
        ({"inputs": []}, "inputs"),
    ],
)
def test_a_bad_inference_request_gets_400(client, request_, said):
    reply = client.send(INFER, request_)
    assert reply.status == 400
    assert said in reply.json["error"]


def test_only_the_models_own_name_and_version_are_answered(client):
    found = client.send("/v2/models/rule").json
    assert [(each["name"], each["datatype"]) for each in found["inputs"]] == [("x", "FP64"), ("job", "BYTES")]
    assert client.send(f"/v2/models/rule/versions/{found['versions'][0]}/ready").status == 200
    assert client.send("/v2/models/rule/versions/1/ready").status == 404
    assert client.send("/v2/models/other/infer", {"inputs": [tensor("x", [1])]}).status == 404


@pytest.mark.parametrize("binary", [True, False])
def test_tritons_client_gets_the_librarys_answers(client, binary):
    triton = pytest.importorskip("tritonclient.http", reason="needs: pip install 'tritonclient[http]'")
    with triton.InferenceServerClient(client.address) as theirs:
        assert theirs.is_server_live()
        assert theirs.is_server_ready()
        assert theirs.is_model_ready("rule")
        assert theirs.get_server_metadata()["name"] == "minrisk"
        inputs = []
        for each in theirs.get_model_metadata("rule")["inputs"]:
            values = np.array(ROWS[each["name"]], object if each["datatype"] == "BYTES" else float)
            inputs.append(
                triton.InferInput(each["name"], [3], each["datatype"]).set_data_from_numpy(values, binary)
            )
        outputs = (
            None
            if binary
            else [triton.InferRequestedOutput(name, False) for name in ("action", "probabilities")]
        )
        result = theirs.infer("rule", inputs, outputs=outputs)
    assert result.as_numpy("action").astype(str).tolist() == EXPECTED.action.tolist()
    assert result.as_numpy("probabilities") == approx(EXPECTED.posterior)


def test_mlflow_loads_the_rule_and_takes_whole_numbers_blanks_and_ids(tmp_path, monkeypatch):
    import mlflow.pyfunc

    monkeypatch.setattr("sys.path", [*sys.path])
    mr.to_mlflow(MODEL, tmp_path / "model", LOSS)
    assert not {file.suffix for file in tmp_path.rglob("*")} & {".pkl", ".pickle", ".pyc", ".nbc", ".nbi"}
    model = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    for dtype in ("float64", "float32", "Int64"):
        rows = pd.DataFrame(ROWS | {"id": [5, 6, 7], "note": "x"}, index=[9, 8, 7]).astype({"x": dtype})
        found = model.predict(rows)
        assert found[["id", "action"]].to_dict("list") == {
            "id": [5, 6, 7],
            "action": EXPECTED.action.tolist(),
        }
        assert found[["p_bad", "p_good"]].to_numpy() == approx(EXPECTED.posterior)
        assert found.index.tolist() == [9, 8, 7]
    assert model.predict({"x": 2, "job": "b"})["risk"].tolist() == approx([EXPECTED.risk[0]])
    with pytest.raises(mr.InputError, match="is not empty"):
        mr.to_mlflow(RULE, tmp_path / "model")


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("n,flag\n1,true\n,false\n3,\n", "text/csv"),
        (
            {"dataframe_split": {"columns": ["n", "flag"], "data": [[1, True], [None, False], [3, None]]}},
            "application/json",
        ),
        ({"dataframe_records": [{"n": 1, "flag": True}, {"flag": False}, {"n": 3}]}, "application/json"),
        ({"inputs": {"n": [1, None, 3], "flag": [True, False, None]}}, "application/json"),
    ],
)
def test_each_of_mlflows_bodies_gives_the_same_answers(tmp_path, monkeypatch, body, kind):
    from mlflow.pyfunc import load_model, scoring_server

    parts = {
        label: {"n": mr.Gaussian(at, sd=1), "flag": mr.Categorical({True: p, False: 1 - p})}
        for label, at, p in [(0, 0, 0.2), (1, 2, 0.7)]
    }
    mr.to_mlflow(model := mr.Model({label: mr.Independent(own) for label, own in parts.items()}), tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    loaded, text = load_model(str(tmp_path)), body if isinstance(body, str) else json.dumps(body)
    found = scoring_server.invocations(text, kind, loaded, loaded.metadata.get_input_schema())
    expected = model.posterior({"n": [1, None, 3], "flag": [True, False, None]})[:, 1]
    assert [each["p_1"] for each in json.loads(found.response)["predictions"]] == approx(expected)


def test_mlflows_server_answers_from_the_folder_alone(tmp_path, request, monkeypatch):
    if not request.config.getoption("thorough"):
        pytest.skip("MLflow's server is slow to start; --thorough runs it")
    from benchmarks.serving import started

    mr.to_mlflow(RULE, tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    cases = [{"id": "007", "x": 2, "job": "b"}, {"id": "8", "x": None, "job": "a"}, {"id": "9", "x": -3}]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", tmp_path, "--env-manager", "local"]
    with started(command, "/invocations", [{"dataframe_records": cases}]) as server:
        found = server.ask({"dataframe_records": cases})["predictions"]
        with pytest.raises(HTTPError, match="400"):
            server.ask({"dataframe_records": [{"x": "high", "job": "a"}]})
    assert [(each["id"], each["action"]) for each in found] == [
        *zip(["007", "8", "9"], EXPECTED.action, strict=True)
    ]
    assert [each["p_bad"] for each in found] == approx(EXPECTED.posterior[:, 0])


def test_schemathesis_finds_no_500_and_no_answer_outside_the_schema(client, tmp_path, request):
    examples, phases = (300, "coverage,fuzzing") if request.config.getoption("thorough") else (15, "fuzzing")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"http://{client.address}/openapi.json"]
    options = ["--checks", checks, "--max-examples", str(examples), "--phases", phases, "--seed", "0"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 3" in done.stdout
