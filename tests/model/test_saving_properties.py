"""Seeded random profiles, made from the records' annotations, survive all that is done to them."""

import dataclasses
import json
import random
import types
import typing

import pytest

import gpuprof
from gpuprof.model import ComparisonRecord, ProfileRecord, codec, files
from gpuprof.model.records import Signed

TEXTS = [
    "",
    "add",
    "matmul",
    "getitem",
    "a.py",
    "/x/é y.py",
    "C:\\b.py",
    "\x1b[31m",
    "\ud800",
    "{0}%s",
]
TEXTS += ["View", "Transfer", "Wait", "Elemwise", "Reduce", "float32", "float64", "x\ny", "w" * 300]
SEEDS = [*range(25), *(pytest.param(n, marks=pytest.mark.slow) for n in range(25, 500))]


def invent(annotation, chance):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is Signed:
        return chance.randrange(-64, 64)
    if annotation in (int, float):
        return annotation(chance.choice([0, 1, 2, 3, 3, 1000, 2**62, annotation(0.001)]))
    if annotation in (str, bool):
        return chance.choice(TEXTS if annotation is str else [True, False])
    if origin in (types.UnionType, typing.Union):
        return invent(arguments[0], chance) if chance.random() < 0.7 else None
    if origin is typing.Literal:
        return chance.choice(arguments)
    if origin in (list, tuple):
        return origin(invent(arguments[0], chance) for _ in range(chance.choice([0, 1, 2, 4])))
    if origin is dict:
        return {}
    fields = dataclasses.fields(annotation)
    return annotation(**{field.name: invent(field.type, chance) for field in fields})


def saved(kind, seed, path):
    """Ids are made unique, as the format requires. Nothing else need make sense."""
    record = invent(kind, random.Random(seed))
    for profile in [record] if kind is ProfileRecord else filter(None, [record.cpu, record.gpu]):
        for number, apply in enumerate(profile.applies, 1):
            apply.id = number
    path.write_text(json.dumps(codec.encode(record)))
    return path


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [ProfileRecord, ComparisonRecord])
def test_whatever_loads_is_saved_unchanged_and_can_be_shown(kind, seed, tmp_path):
    path = saved(kind, seed, tmp_path / "a.json")
    loaded = gpuprof.load(path)
    loaded.save(tmp_path / "b.json")
    assert json.loads((tmp_path / "b.json").read_text()) == json.loads(path.read_text())
    assert "\x1b" not in loaded.summary(show="all") + str(gpuprof.diff(path, path))
    for ending in ".txt", ".md", ".csv", ".html":
        loaded.save(tmp_path / f"report{ending}")


@pytest.mark.parametrize("seed", SEEDS)
def test_merging_loses_nothing_in_any_order(seed, tmp_path):
    def figures(*profiles):
        applies = [apply for profile in profiles for apply in profile.applies]
        return (
            {apply.key for apply in applies},
            sum(apply.calls for apply in applies),
            sum(apply.bytes for apply in applies),
            pytest.approx(sum(apply.time_s for apply in applies)),
            pytest.approx(sum(profile.totals.wall_s for profile in profiles)),
        )

    a, b = (saved(ProfileRecord, 2 * seed + n, tmp_path / f"{n}.json") for n in range(2))
    gpuprof.load(a, b).save(tmp_path / "ab.json")
    expected = figures(*map(gpuprof.load, (a, b, a)))
    for merged in gpuprof.load(b, a, a), gpuprof.load(tmp_path / "ab.json", a):
        assert figures(merged) == expected
        assert merged.summary(show="all")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_file_opens_or_is_refused_in_one_line(seed, tmp_path):
    chance, path = random.Random(seed), saved(ProfileRecord, seed, tmp_path / "run.json")
    whole, refused = path.read_bytes(), 0
    for _ in range(20):
        at = chance.randrange(len(whole))
        patch = chance.choice([b"", b"-", b"null", b"[]", b'"', b"1e999", b"\xff", b"}"])
        path.write_bytes(whole[:at] + patch + whole[at + chance.choice([0, 1, 9, 10**6]) :])
        try:
            gpuprof.load(path).summary()
        except gpuprof.ProfileFileError as error:
            refused += 1
            assert "run.json" in str(error) and "\n" not in str(error)
    assert refused


def test_limits_and_repeated_ids(tmp_path, monkeypatch):
    path = saved(ProfileRecord, 1, tmp_path / "run.json")
    data = json.loads(path.read_text())
    apply = codec.encode(invent(gpuprof.Apply, random.Random(0)))
    path.write_text(json.dumps(data | {"applies": [apply, apply]}))
    with pytest.raises(gpuprof.ProfileFileError, match="two Applies have the id"):
        gpuprof.load(path)
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    with pytest.raises(gpuprof.ProfileFileError, match="larger than the limit"):
        gpuprof.load(path)
    monkeypatch.undo()
    with pytest.raises(gpuprof.ProfileFileError, match="not a gpuprof profile"):
        gpuprof.load("/dev/zero")
