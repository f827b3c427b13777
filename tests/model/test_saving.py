"""The saved format."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from support import calls, only

import gpuprof

SAVED = Path(__file__).parents[1] / "saved"
VERSION_1 = SAVED / "comparison-v1.json"
CARD = SAVED / "card-0.1.0.json"


@pytest.fixture
def recorded():
    a = np.ones(3)
    with gpuprof.profile() as p:
        np.exp(a + 1)
    return p


def test_round_trip(recorded, tmp_path):
    recorded.save(tmp_path / "run.json")
    loaded = gpuprof.load(tmp_path / "run.json")
    assert loaded.to_dict() == recorded.to_dict() == json.loads((tmp_path / "run.json").read_text())
    assert (loaded.applies, str(loaded)) == (recorded.applies, str(recorded))
    assert os.listdir(tmp_path) == ["run.json"]


def test_the_promised_keys(recorded):
    data = recorded.to_dict()
    assert (data["format"], data["version"], data["kind"]) == ("gpuprof", 1, "profile")
    promised = {
        "environment totals applies outside loops advice": data,
        "offload emulated": data["environment"],
        "wall_s ops_s transfers_s wait_s compile_s outside_s profiler_s": data["totals"],
        "peak_host_bytes peak_device_bytes": data["totals"],
        "id op class device file line source calls time_s bytes": data["applies"][0],
        "launch_s kernel_s fallback": data["applies"][0],
    }
    for keys, part in promised.items():
        assert {*keys.split()} <= part.keys()


def contains(whole, part):
    """Whether every key of `part` is in `whole`, at every depth and with the same value."""
    if isinstance(part, dict):
        return all(contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return all(contains(*pair) for pair in zip(whole, part, strict=True))
    return whole == part


def test_a_version_1_file_opens_whole():
    comparison = gpuprof.load(VERSION_1)
    assert contains(comparison.to_dict(), json.loads(VERSION_1.read_text()))
    assert calls(comparison.gpu, "gpu") == {"multiply": 1, "sum": 1}
    assert "Fallbacks" in str(comparison)
    profile = gpuprof.load(path := VERSION_1.with_name("profile-v1.json"))
    assert contains(profile.to_dict(), json.loads(path.read_text()))
    assert (profile.loops[0].steps, profile.regions[0].path) == (3, ("rows",))


@pytest.mark.parametrize("kind", ["profile", "comparison"])
def test_a_released_file_keeps_every_key_through_a_load_and_a_save(kind, tmp_path):
    released = SAVED / f"{kind}-0.1.0.json"
    gpuprof.load(released).save(again := tmp_path / "again.json")
    assert contains(json.loads(again.read_text()), json.loads(released.read_text()))


def test_a_released_card_keeps_every_figure_in_a_saved_estimate(tmp_path):
    gpuprof.estimate(SAVED / "profile-0.1.0.json", CARD).save(path := tmp_path / "estimate.json")
    figures = json.loads(CARD.read_text())
    assert [figures.pop(key) for key in ("format", "version", "kind")] == ["gpuprof", 1, "card"]
    assert contains(gpuprof.load(path).to_dict()["estimate"]["card"], figures)


@pytest.mark.parametrize("ending", ["txt", "md", "csv", "html"])
@pytest.mark.parametrize("kind", ["profile", "comparison", "card"])
def test_a_released_file_is_shown_in_every_format(kind, ending, tmp_path):
    if kind == "card":
        result = gpuprof.estimate(SAVED / "profile-0.1.0.json", CARD)
    else:
        result = gpuprof.load(SAVED / f"{kind}-0.1.0.json")
    result.save(path := tmp_path / f"report.{ending}", show="all")
    text = path.read_text(encoding="utf-8")
    assert "np.polyfit(x[0].cumsum(), x[1], 1)" in text
    assert ("emulated" in text) == (kind != "profile")


def test_a_released_profile_gives_its_timeline(tmp_path):
    gpuprof.load(SAVED / "profile-0.1.0.json").save(path := tmp_path / "a.trace.json")
    names = [event["name"] for event in json.loads(path.read_text())["traceEvents"]]
    assert (names.count("sort"), names.count("steps")) == (3, 1)


def test_merging(recorded, tmp_path):
    with gpuprof.profile() as other:
        np.zeros(1)
    other.save(tmp_path / "a.json")
    recorded.save(tmp_path / "b.json")
    merged = gpuprof.load(*(tmp_path / f"{name}.json" for name in "abb"))
    assert calls(merged) == {"zeros": 1, "add": 2, "exp": 2}
    assert only(merged, "exp").producers == (only(merged, "add").id,)
    assert merged.totals.wall_s == pytest.approx(other.totals.wall_s + 2 * recorded.totals.wall_s)
    with pytest.raises(gpuprof.ProfileFileError, match=r"comparison-v1\.json: it is a comparison"):
        gpuprof.load(tmp_path / "a.json", VERSION_1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_editors_saved_again(recorded, tmp_path, encoding):
    path = tmp_path / "run.json"
    path.write_text(json.dumps(recorded.to_dict(), indent=4), encoding=encoding, newline="\r\n")
    assert gpuprof.load(path).to_dict() == recorded.to_dict()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: "", "empty"),
        (lambda text: text[:100], "cut short"),
        (lambda text: "[1]", "not a gpuprof profile"),
        (lambda text: "[" * 100_000, "not a gpuprof profile"),
        (lambda text: '{"a":' * 100_000, "limit of 64 levels"),
        (lambda text: f'{{"a": {"[" * 64}{"]" * 64}, {text[1:]}', "limit of 64 levels"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "format version 2"),
        (lambda text: text.replace('"line"', '"lane"'), r"applies\[0\]\.line is missing"),
        (lambda text: text.replace('"calls": 1', '"calls": "1"'), "should be a whole number"),
        (lambda text: text.replace('"wait_s": 0.0', '"wait_s": NaN'), "wait_s should be a number"),
        (lambda text: text.replace('"cpu",', '"tpu",'), "device should be"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(recorded, tmp_path, spoil, cause):
    path = tmp_path / "bad.json"
    path.write_text(spoil(json.dumps(recorded.to_dict())))
    with pytest.raises(gpuprof.ProfileFileError, match=rf"bad\.json: .*{cause}"):
        gpuprof.load(path)


@pytest.mark.parametrize("content", ["{}".encode("utf-16")[:-1], '{"é": 1}'.encode("latin-1")])
def test_bad_text_is_named_as_the_cause(tmp_path, content):
    (path := tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(gpuprof.ProfileFileError, match="not UTF-8 or UTF-16 text, or cut short"):
        gpuprof.load(path)


def test_saving_as_text_and_to_bad_places(recorded, tmp_path):
    recorded.save(tmp_path / "run.txt")
    assert (tmp_path / "run.txt").read_text() == recorded.summary(width=100) + "\n"
    for name in "run.xyz", "missing/run.json":
        with pytest.raises(gpuprof.ProfileFileError, match=name):
            recorded.save(tmp_path / name)
