"""Markdown, CSV and DataFrames, each read back by a real parser."""

import csv
import json
import sys

import numpy as np
import pytest
from support import cli, python
from support.records import apply, comparison, profile, record, transfer

import gpuprof
from gpuprof.report import data_tables
from gpuprof.report.document import Code, Document, Heading, Section, Sentence, prose
from gpuprof.report.renderers import markdown

PROGRAM = """
    import numpy as np
    import gpuprof
    x = np.ones((40, 40), np.float32)
    with gpuprof.region("steps"):
        for _ in range(2000):
            y = (-x @ x + np.ones(40)).sum()
"""
AWKWARD = [
    "a | b",
    r"a \| b",
    "`` ` ``",
    "<img src=x onerror=alert(1)>",
    "[a](b) ![c](d) &amp; ~~e~~",
    "*a* __b__ _c_ d_e",
    "# 1. - $x$ \\",
]


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "program.py"
    path.write_text(PROGRAM.replace("\n    ", "\n"))
    with gpuprof.profile(name=path.name) as p:
        exec(compile(path.read_text(), path, "exec"), {})
    return p


def both_runs(emulated=False):
    cpu = record(apply("matmul", 4.0, "MatMul", calls=2), apply("sort", 1.0, "Sort", line=2))
    gpu = record(
        apply("matmul", 0.5, "MatMul", "gpu", calls=2),
        apply("sort", 1.0, "Sort", line=2, fallback="no stable sort"),
        transfer("HostFromGpu", 0.25, 800, "for a fallback", line=2),
        emulated=emulated,
    )
    return comparison(cpu, gpu)


def saved(result, path, **controls):
    result.save(path, **controls)
    return path.read_text(encoding="utf-8")


def csv_rows(result, folder, **controls):
    return list(csv.DictReader(saved(result, folder / "a.csv", **controls).splitlines()))


def parse(text):
    markdown_it = pytest.importorskip("markdown_it")
    return markdown_it.MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)


def read_markdown(text):
    """Each heading, paragraph and cell as a reader sees it. Only code may be marked up."""
    found = []
    for token in parse(text):
        assert token.type.partition("_")[0] in (
            *("heading", "paragraph", "inline", "fence", "bullet", "list"),
            *("table", "thead", "tbody", "tr", "th", "td"),
        )
        if token.type == "inline":
            assert {each.type for each in token.children} <= {"text", "code_inline", "hardbreak"}
            found.append(
                "".join(
                    each.content or "\n" * (each.type == "hardbreak") for each in token.children
                )
            )
    return found


@pytest.mark.parametrize("ending", ["md", "csv", "html"])
def test_the_command_writes_it_beside_modules_named_like_the_librarys(script, tmp_path, ending):
    names = ["csv", "html", "jinja2", "statistics"]
    if not np.__version__.startswith("1."):  # NumPy 1 imports hashlib itself.
        names.append("hashlib")
    for name in names:
        script("raise SystemExit('the wrong module')", f"{name}.py")
    path = script("import numpy as np\nx = np.ones((4, 4))\nx @ x\n")
    done = cli("run", "-o", tmp_path / f"out.{ending}", path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert "x @ x" in (tmp_path / f"out.{ending}").read_text(encoding="utf-8")


def test_no_extra_is_imported_until_it_is_used(script, tmp_path):
    source = """
        import sys, gpuprof
        with gpuprof.profile() as p:
            pass
        for ending in "txt", "md", "csv", "json":
            p.save(f"a.{ending}")
        print(*{"jinja2", "pandas", "IPython"} & set(sys.modules))
    """
    assert python(script(source), cwd=tmp_path).stdout == "\n"


def test_without_pandas_a_dataframe_is_an_error(real, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(gpuprof.GpuprofError, match="DataFrame: pandas is not installed"):
        real.to_dataframe()


def test_json_is_what_to_dict_gives(real, tmp_path):
    assert json.loads(saved(real, tmp_path / "a.json")) == real.to_dict()


def test_markdown_has_the_sections_of_the_text_report(real, tmp_path):
    seen = read_markdown(saved(real, tmp_path / "a.md", show="all"))
    assert seen[0].startswith("program.py on ")
    assert {"Class", "Ops", "Apply", "Regions", "Temporaries", "matmul -x @ x"} <= set(seen)
    seen = read_markdown(saved(real, tmp_path / "a.md", match="negative"))
    assert "negative -x" in seen
    assert "matmul -x @ x" not in seen


def test_markdown_opens_a_comparison_with_its_verdict(tmp_path):
    seen = read_markdown(saved(both_runs(), tmp_path / "a.md"))
    assert seen[0] == "GPU 2.9x faster: 5.00 s -> 1.75 s."
    assert {"8.0x", "Fallbacks"} <= set(seen)
    alone = comparison(record(apply("add", 1.0)), None, no_gpu_reason="no <driver>")
    assert "No GPU run: no <driver>." in read_markdown(saved(alone, tmp_path / "a.md"))


@pytest.mark.parametrize("text", AWKWARD)
def test_markdown_keeps_users_text_as_text(text, tmp_path):
    result = profile(apply(text, 1.0, source=text, library_call=text))
    result.record.name = text
    seen = read_markdown(saved(result, tmp_path / "a.md"))
    assert seen[0].startswith(f"{text} on ")
    assert {text, f"{text} {text}", f"in {text}"} <= set(seen)


def test_markdown_sets_a_change_to_the_code_as_a_diff():
    code = Code([("-", "a"), ("+", "```"), ("+", "    b")])
    advice = Section(Heading("Advice"), [Sentence("a.py:1  *fuse* it", "item"), code])
    text = markdown.render(Document([prose("Title"), advice]))
    assert read_markdown(text) == ["Title", "Advice", "a.py:1 *fuse* it"]
    assert parse(text)[-1].content == "- a\n+ ```\n+     b\n"


def test_csv_holds_every_apply_with_exact_figures(real, tmp_path):
    found = [(int(row["id"]), row["op"], float(row["time_s"])) for row in csv_rows(real, tmp_path)]
    assert found == [(each.id, each.op, each.time_s) for each in real.applies]


@pytest.mark.parametrize("text", ["=1+1", "+x", "-x", "@SUM(1)", "  =1", "\t=1", "\r=1", "\uff1d1"])
def test_csv_starts_no_formula(text, tmp_path):
    (row,) = csv_rows(profile(apply(text, 1.0, source=text, file=text)), tmp_path)
    assert {row["op"], row["source"], row["file"]} == {"'" + text.translate({9: " ", 13: " "})}


def test_csv_follows_the_controls(tmp_path):
    result = profile(
        apply("add", 3.0, line=9, calls=30), apply("exp", 2.0, line=9), apply("log", 1.0, calls=99)
    )

    def column(name, result=result, **controls):
        return [row[name] for row in csv_rows(result, tmp_path, **controls)]

    assert column("op", sort="calls", rows=2) == ["log", "add"]
    assert column("op", sort="per-call") == ["exp", "add", "log"]
    assert column("op", sort="line") == ["log", "add", "exp"]
    assert column("op", match="exp") == ["exp"]
    assert column("time_s", by="line") == ["5.0", "1.0"]
    assert column("op", both_runs(), sort="per-call") == ["matmul", "sort", "HostFromGpu"]


@pytest.mark.parametrize("name", data_tables.NAMES)
def test_any_table_is_a_dataframe_with_the_same_columns_when_empty(real, name):
    frame, empty = real.to_dataframe(name), profile().to_dataframe(name)
    assert empty.empty
    assert list(frame.columns) == list(empty.columns)
    assert len(frame) or name in ("fallbacks", "idle", "advice")
    assert {"run", "cpu_s"} & set(both_runs().to_dataframe(name).columns)


def test_dataframes_hold_the_profiles_figures(real):
    total_s = sum(each.time_s for each in real.applies)
    for name in "applies", "classes", "ops", "lines", "functions", "shapes", "graph":
        assert real.to_dataframe(name).time_s.sum() == pytest.approx(total_s)
    assert "-x" in list(real.to_dataframe().source)
    assert list(real.to_dataframe("loops").steps) == [2000]
    with pytest.raises(ValueError, match="table must be applies, classes"):
        real.to_dataframe("nothing")


def test_a_comparisons_dataframe_has_both_runs_and_never_calls_the_emulator_a_gpu():
    frame = both_runs().to_dataframe().set_index("op")
    assert list(frame.loc["matmul", ["cpu_s", "gpu_s", "speed_up"]]) == [4.0, 0.5, 8.0]
    assert frame.fallback["sort"] == "no stable sort"
    assert frame.speed_up.isna()["sort"]
    assert frame.cpu_s.isna()["HostFromGpu"]
    emulated = both_runs(emulated=True)
    assert {"emulated_s", "gpu_s", "speed_up"} & set(emulated.to_dataframe()) == {"emulated_s"}
    assert emulated.gpu.to_dataframe().emulated.all()
