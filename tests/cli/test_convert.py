import gzip

import pytest

import minrisk as mr


@pytest.mark.parametrize("suffix", [".json", ".bif", ".bif.gz", ".xmlbif", ".net", ".xdsl", ".uai"])
def test_converting_changes_nothing(run_cli, examples, suffix):
    assert run_cli("convert", examples / "networks/clinic.toml", f"clinic{suffix}").out == ""
    assert mr.load(f"clinic{suffix}") == mr.load(examples / "networks/clinic.toml")


def test_the_input_is_known_by_its_content_and_the_output_by_its_suffix(run_cli, examples, tmp_path):
    run_cli("convert", examples / "networks/fish.toml", "fish.net")
    (tmp_path / "fish.net").rename("fish.xdsl")
    done = run_cli("convert", "fish.xdsl", "fish.BIF.gz")
    assert gzip.decompress((tmp_path / "fish.BIF.gz").read_bytes()).startswith(b'network "Fish" {')
    assert "'sea_bass' for 'sea bass'" in done.err


def test_a_loss_that_is_left_behind_is_mentioned(run_cli, examples, tmp_path):
    loss = '[loss]\ncan = { salmon = 0, "sea bass" = 5 }\n'
    (tmp_path / "fish.toml").write_text((examples / "networks/fish.toml").read_text() + loss)
    assert "The loss in fish.toml was left out" in run_cli("convert", "fish.toml", "fish.json").err
    answer = run_cli("query", "fish.json", "fish", "--loss", "fish.toml", "--json").json()
    assert answer["decision"]["risk"] == pytest.approx(5 * 0.555)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("oil.bif", "cannot hold decisions"),
        ("oil.dne", "End the name with"),
        ("oil.dsl", "End the name with"),
    ],
)
def test_a_format_that_cannot_be_written_leaves_the_old_file(run_cli, examples, tmp_path, output, message):
    (tmp_path / output).write_text("old")
    assert message in run_cli("convert", examples / "networks/oil.toml", output, status=2).err
    assert (tmp_path / output).read_text() == "old"
