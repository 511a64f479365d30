"""Plays an editor, and reads the language server's CPU time from Linux's /proc."""

import json
import os
import queue
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

PATIENCE = 300


class Editor:
    def __init__(self, command, folder):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._server = subprocess.Popen(command, cwd=folder, **pipes)
        self._process = Path("/proc", str(self._server.pid))
        self._published = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()
        start = {"processId": None, "rootUri": folder.as_uri(), "capabilities": {}}
        self._send("initialize", start, id=1)
        self._send("initialized", {})

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._server.kill()
        self._server.wait()

    def cost_of_edit(self, file, text):
        """CPU seconds until the edited text has findings, and until the server is at rest."""
        document = {"uri": file.as_uri()}
        opened = {**document, "languageId": "python", "version": 1, "text": file.read_text()}
        self._send("textDocument/didOpen", {"textDocument": opened})
        self._await(file, 1)
        start = self._cpu_at_rest()
        change = {"textDocument": {**document, "version": 2}, "contentChanges": [{"text": text}]}
        self._send("textDocument/didChange", change)
        costs = self._await(file, 2) - start, self._cpu_at_rest() - start
        self._send("textDocument/didClose", {"textDocument": document})
        return costs

    def _send(self, method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self._server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._server.stdin.flush()

    def _listen(self):
        stream = self._server.stdout
        while header := stream.readline():
            while stream.readline().strip():
                pass
            message = json.loads(stream.read(int(header.partition(b":")[2])))
            if message.get("method") == "textDocument/publishDiagnostics":
                params = message["params"]
                self._published.put((params["uri"], params.get("version"), self._cpu()))
            elif message.get("method") == "window/showMessage":
                print(message["params"]["message"])

    def _await(self, file, version):
        while True:
            *document, cpu = self._published.get(timeout=PATIENCE)
            if document == [file.as_uri(), version]:
                return cpu

    def _cpu(self):
        user, system = _status(self._process)[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def _cpu_at_rest(self):
        """The server says nothing when its last result is the same as its first."""
        looks = 0
        while looks < 3:
            time.sleep(0.02)
            looks, before = 0, looks
            with suppress(OSError):  # A thread has just ended.
                if all(_status(each)[0] == "S" for each in (self._process / "task").iterdir()):
                    looks = before + 1
        return self._cpu()


def _status(process):
    return (process / "stat").read_text().rpartition(")")[2].split()
