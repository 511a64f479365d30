"""The language server, through a real client."""

import asyncio
import json
import subprocess
import sys
from itertools import count

import pytest
import pytest_lsp
from lsprotocol import types
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities

from tslint import lint
from tslint.core.cancelling import Cancelled, cancelled_when

# Whatever imports torch, or the user's module, fails.
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from tslint.cli import main; main()"
HEAD = "import torch\nopen('ran', 'w')\nclass Net(torch.nn.Module):\n"
HEAD += "    def forward(self, x: torch.Tensor):\n"
FROZEN = "        return x.view(int(x.shape[0]), -1)\n"
WIDE = "        s = '\U0001f600'; return x.view(int(x.shape[0]), -1)\n"


class Editor:
    def __init__(self, client, folder):
        self.client, self.folder = client, folder
        self.texts, self.versions = {}, count(1)

    def uri(self, name):
        return name if ":" in name else (self.folder / name).as_uri()

    def item(self, name, text):
        self.texts[name] = text
        return types.TextDocumentItem(self.uri(name), "python", next(self.versions), text)

    def open(self, name, text):
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(self.item(name, text)))

    def type(self, name, text):
        self.texts[name] = text
        document = types.VersionedTextDocumentIdentifier(next(self.versions), self.uri(name))
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def shows(self, name, *expected):
        """Waits for these lines and codes, and gives the diagnostics."""
        for _ in range(3000):
            found = self.client.diagnostics.get(self.uri(name))
            shown = found and [(each.range.start.line + 1, each.code) for each in found]
            if found is not None and list(shown) == list(expected):
                return found
            await asyncio.sleep(0.02)
        pytest.fail(f"{name} shows {shown}, not {expected}")

    async def actions(self, name, place, only=None):
        document = types.TextDocumentIdentifier(self.uri(name))
        params = types.CodeActionParams(document, place, types.CodeActionContext([], only))
        return await self.client.text_document_code_action_async(params)

    def applied(self, name, action):
        """Counts in UTF-16, as editors do."""
        lines = [line.encode("utf-16-le") for line in self.texts[name].splitlines(True)]

        def offset(at):
            return sum(map(len, lines[: at.line])) + 2 * at.character

        data = b"".join(lines)
        for edit in reversed(action.edit.changes[self.uri(name)]):
            start, end = offset(edit.range.start), offset(edit.range.end)
            data = data[:start] + edit.new_text.encode("utf-16-le") + data[end:]
        return data.decode("utf-16-le")


@pytest_lsp.fixture(config=ClientServerConfig([sys.executable, "-c", WITHOUT_TORCH, "--lsp"]))
async def client(lsp_client: LanguageClient, tmp_path):
    @lsp_client.feature(types.CLIENT_REGISTER_CAPABILITY)
    def register(params):
        lsp_client.watched = [each["globPattern"] for each in _watchers(params)]

    capabilities = client_capabilities("visual-studio-code")
    folder = tmp_path.resolve()
    await lsp_client.initialize_session(
        types.InitializeParams(capabilities, root_uri=folder.as_uri())
    )
    yield
    await lsp_client.shutdown_session()
    assert not (folder / "ran").exists()


@pytest.fixture
def editor(client, tmp_path):
    return Editor(client, tmp_path.resolve())


def _watchers(params):
    return params.registrations[0].register_options["watchers"]


async def test_an_unsaved_buffer_is_linted_fixed_and_explained(editor):
    editor.open("net.py", (HEAD + WIDE).replace("\n", "\r\n"))
    (found,) = await editor.shows("net.py", (5, "TSL101"))
    assert found.range.start.character == WIDE.index("int(") + 1  # The emoji counts twice.

    document = types.TextDocumentIdentifier(editor.uri("net.py"))
    hover = await editor.client.text_document_hover_async(
        types.HoverParams(document, found.range.start)
    )
    assert hover.contents.value.startswith("# TSL101 size-to-python")

    fix, ignore, everything = await editor.actions("net.py", found.range)
    cured = (HEAD + WIDE.replace("int(x.shape[0])", "x.shape[0]")).replace("\n", "\r\n")
    assert editor.applied("net.py", fix) == editor.applied("net.py", everything) == cured
    ignored = editor.applied("net.py", ignore)
    assert ignored.endswith("-1)  # tslint: ignore[TSL101]\r\n")
    editor.type("net.py", ignored)
    await editor.shows("net.py")


async def test_a_half_typed_file_costs_nothing_else(editor):
    helper = "def flat(x):\n    return x.view(int(x.shape[0]), -1)\n"
    model = "from helper import flat\n" + HEAD + "        return flat(x).cuda()\n"
    (editor.folder / "helper.py").write_text("def flat(x):\n    return x\n")
    (editor.folder / "net.py").write_text(model)
    editor.open("net.py", model)
    editor.open("helper.py", helper)
    (found,) = await editor.shows("helper.py", (2, "TSL101"))
    assert found.related_information[-1].location.uri == editor.uri("net.py")

    editor.type("net.py", "def half(\n" + model)
    editor.type("helper.py", "\n" + helper)
    await editor.shows("net.py", (1, "TSL001"), (7, "TSL401"))
    await editor.shows("helper.py", (3, "TSL101"))


async def test_only_the_last_of_many_edits_counts(editor):
    editor.open("untitled:Untitled-1", HEAD + FROZEN)
    for lines in range(1, 40):
        editor.type("untitled:Untitled-1", "\n" * lines + HEAD + FROZEN)
    await editor.shows("untitled:Untitled-1", (44, "TSL101"))

    document = types.TextDocumentIdentifier("untitled:Untitled-1")
    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(document))
    await editor.shows("untitled:Untitled-1")


async def test_settings_are_read_again_when_they_change(editor):
    def save(text):
        (editor.folder / "tslint.toml").write_text(text)
        event = types.FileEvent(editor.uri("tslint.toml"), types.FileChangeType.Changed)
        editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))

    editor.open("net.py", HEAD + FROZEN)
    await editor.shows("net.py", (5, "TSL101"))
    assert "**/tslint.toml" in editor.client.watched
    save("ignroe = []")
    await editor.shows("net.py")
    assert "did you mean `ignore`" in editor.client.messages[0].message
    save("")
    await editor.shows("net.py", (5, "TSL101"))
    save('ignore = ["TSL1"]')
    await editor.shows("net.py")


async def test_fix_all_leaves_an_excluded_file_alone(editor):
    (editor.folder / "tslint.toml").write_text('exclude = ["theirs.py"]')
    editor.open("theirs.py", HEAD + FROZEN)
    editor.open("ours.py", HEAD + FROZEN)
    (found,) = await editor.shows("ours.py", (5, "TSL101"))
    assert await editor.actions("ours.py", found.range, ["source.fixAll"])
    assert not await editor.actions("theirs.py", found.range, ["source.fixAll"])


async def test_fix_all_loses_no_character_that_the_coding_line_lacks(editor):
    text = "# coding: latin-1\n" + HEAD + WIDE
    editor.open("net.py", text)
    (found,) = await editor.shows("net.py", (6, "TSL101"))
    assert not await editor.actions("net.py", found.range, ["source.fixAll"])

    text = text.replace("\U0001f600", "\xe9")
    editor.type("net.py", text)
    (everything,) = await editor.actions("net.py", found.range, ["source.fixAll"])
    assert editor.applied("net.py", everything) == text.replace("int(x.shape[0])", "x.shape[0]")


async def test_a_notebook_is_linted_and_fixed_cell_by_cell(editor):
    texts = {"cell:1": "%pip install torch\nimport torch", "cell:2": HEAD[13:] + FROZEN.rstrip()}
    cells = [types.NotebookCell(types.NotebookCellKind.Code, uri) for uri in texts]
    notebook = types.NotebookDocument(editor.uri("net.ipynb"), "jupyter-notebook", 1, cells)
    items = [editor.item(uri, text) for uri, text in texts.items()]
    editor.client.notebook_document_did_open(types.DidOpenNotebookDocumentParams(notebook, items))

    (found,) = await editor.shows("cell:2", (4, "TSL101"))
    await editor.shows("cell:1")
    (everything,) = await editor.actions("cell:2", found.range, ["source.fixAll"])
    cured = texts["cell:2"].replace("int(x.shape[0])", "x.shape[0]")
    assert editor.applied("cell:2", everything) == cured


def test_an_analysis_that_is_outdated_stops(folder):
    with pytest.raises(Cancelled), cancelled_when(lambda: True):
        lint(folder.model(), cache=False)


async def test_the_targets_follow_the_projects_own_exporters(editor):
    (editor.folder / "pyproject.toml").touch()
    median = HEAD + "        return x.median(1).values + torch.ones(1, device=x.device)\n"
    editor.open("net.py", median)
    await editor.shows("net.py", (5, "TSL403"))
    (editor.folder / "ship.py").write_text("import torch\ntorch.onnx.export(net, x)\n")
    editor.type("net.py", median + "\n")
    await editor.shows("net.py", (5, "TSL821"))


@pytest.mark.parametrize("shuts_down", [True, False])
def test_a_client_that_declares_nothing_gets_no_actions_and_the_exit_code(tmp_path, shuts_down):
    messages = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}}},
        *[{"id": 2, "method": "shutdown"}] * shuts_down,
        {"method": "exit"},
    ]
    bodies = (json.dumps({"jsonrpc": "2.0", **each}) for each in messages)
    done = subprocess.run(
        [sys.executable, "-m", "tslint", "--lsp", "--stdio"],
        input="".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies).encode(),
        capture_output=True,
        cwd=tmp_path,
    )
    assert b"hoverProvider" in done.stdout and b"codeActionProvider" not in done.stdout
    assert done.returncode == (0 if shuts_down else 1)
