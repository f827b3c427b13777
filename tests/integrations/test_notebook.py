"""`%%gpuprof` and rich display, in a real Jupyter kernel."""

import html
import os
import sys
from types import SimpleNamespace

import pytest
from support import python

KernelManager = pytest.importorskip("jupyter_client.manager").KernelManager


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    manager = KernelManager(transport="ipc", ip=str(folder / "k"))
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel(cwd=folder, env=os.environ | {"IPYTHONDIR": str(folder)})
    client = manager.client()

    def execute(cell):
        messages = []
        reply = client.execute_interactive(cell, output_hook=messages.append, timeout=120)

        def sent(kind):
            return [each["content"] for each in messages if each["msg_type"] == kind]

        return SimpleNamespace(
            reply=reply["content"],
            name=f"In[{reply['content']['execution_count']}]",
            value=next((each["data"] for each in sent("execute_result")), None),
            shown=[each["data"] for each in sent("display_data")],
            printed="".join(each["text"] for each in sent("stream")),
        )

    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        start = execute("%load_ext gpuprof\nimport gpuprof, numpy as np\nx = np.ones((9, 9))")
        assert start.reply["status"] == "ok"
        execute.folder = folder
        yield execute
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_cell_keeps_its_variables_its_output_and_its_value(run):
    done = run("%%gpuprof\ny = x @ x\nprint('hello')\nint(y.sum())")
    assert (done.value["text/plain"], done.printed) == ("729", "hello\n")
    assert run("_, y.shape").value["text/plain"] == "(729, (9, 9))"
    (report,) = done.shown
    assert "matmul  x @ x" in report["text/plain"]
    assert report["text/html"].startswith("<iframe")
    assert run("%%gpuprof\nx + 1;").value is None


def test_rows_name_the_cell_and_the_line_that_the_editor_shows(run):
    earlier = run("def f(a):\n    return np.exp(a)  # from before").name
    cell = "%%gpuprof --into p\n\n\ny = f(x)\n%config Completer.greedy = False\ny - 1"
    for _ in range(2):
        done = run(cell)
        rows = run("print(sorted((a.op, a.file, a.line, a.source) for a in p.applies))").printed
        expected = [("exp", earlier, 2, "np.exp(a)"), ("subtract", done.name, 6, "y - 1")]
        assert rows == f"{expected}\n"
        page = html.unescape(done.shown[0]["text/html"])
        assert "# from before" in page
        assert "The file has changed" not in page


def test_it_reports_after_an_exception_and_the_cell_still_fails(run):
    done = run("%%gpuprof\nkept = x * 2\n1 / 0")
    assert (done.reply["status"], done.reply["ename"]) == ("error", "ZeroDivisionError")
    assert "multiply  x * 2" in done.shown[0]["text/plain"]
    assert "ipython.py" not in "".join(done.reply["traceback"])
    assert run("int(kept.max())").value["text/plain"] == "2"
    assert run("%%gpuprof\nx +").reply["ename"] == "SyntaxError"


def test_it_takes_the_command_lines_options(run):
    (report,) = run("%%gpuprof --match exp --show graph\nnp.exp(x + 1)").shown
    assert "Graph" in report["text/plain"]
    assert "add  x + 1" not in report["text/plain"]
    assert not run("%%gpuprof -o 'my cell.md'\nx + 1").shown
    assert "add `x + 1`" in (run.folder / "my cell.md").read_text(encoding="utf-8")
    assert "--into NAME" in run("%%gpuprof --help\nx").printed


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--rows 0", "--rows"),
        ("--rows", "--rows"),
        ("--nothing", "--nothing"),
        ("--strict", "needs --device gpu"),
        ("--into 1", "a variable's name"),
        ("--into", "--into"),
        ("--include nowhere", "nowhere"),
        ("-o a.xyz", "a.xyz"),
        ("script.py", "only options"),
        ("-m", "only options"),
    ],
)
def test_a_bad_option_is_one_line_and_the_cell_does_not_run(run, options, cause):
    done = run(f"%%gpuprof {options}\nprint('ran')")
    (line,) = done.printed.splitlines()
    assert line.startswith("UsageError: %%gpuprof: ")
    assert cause in line


def test_profiles_and_comparisons_display_themselves(run):
    done = run("with gpuprof.profile() as p:\n    x @ x\np")
    shown = done.value
    assert shown["text/plain"].startswith(f"{done.name}:1 on ")
    assert f"{done.name}:2  matmul  x @ x" in shown["text/plain"]
    assert "MatMul" in shown["text/html"]
    assert run("[p]").value["text/plain"].startswith("[<gpuprof.Profiler ")
    both = "gpuprof.Comparison(gpuprof.model.ComparisonRecord(cpu=p.record, gpu=p.record))"
    assert all("No verdict" in text for text in run(both).value.values())


@pytest.mark.gpu
def test_a_cell_runs_on_the_gpu_in_a_terminal(script):
    source = """
        from IPython.terminal.interactiveshell import TerminalInteractiveShell
        from traitlets.config import Config
        shell = TerminalInteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
        shell.run_cell("%load_ext gpuprof\\nimport numpy as np", store_history=True)
        cell = "%%gpuprof --device gpu --into p\\ny = np.arange(4.0) * 2"
        shell.run_cell(cell, store_history=True)
        found = {(a.op, a.device, a.file, a.line) for a in shell.user_ns["p"].applies}
        assert {("multiply", "gpu", "In[2]", 2), ("HostFromGpu", "transfer", "In[2]", 2)} <= found
        assert shell.user_ns["y"].tolist() == [0, 2, 4, 6]
    """
    path = script(source)
    done = python(path, env={"IPYTHONDIR": str(path.parent)})
    assert done.returncode == 0, done.stdout + done.stderr
    assert "multiply  np.arange(4.0) * 2" in done.stdout
