"""Downloads that go wrong, from a server of the test's own."""

import http.server
import io
import os
import subprocess
import sys
import tarfile
import threading

import pytest

from akv import pretrained
from akv.errors import AkvError
from akv.features.xvector_model import find_network

FILES = ("m/final.raw", "m/extract.config", "m/min_chunk_size", "m/max_chunk_size")


def tar(*names):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name in names:
            archive.addfile(tarfile.TarInfo(name))
    return content.getvalue()


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(own.status)
            for name, value in {"Content-Length": len(own.body) + own.dropped, **own.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(own.body)

    monkeypatch.setattr(pretrained, "CACHE", tmp_path / "cache")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as own:
        own.status, own.body, own.dropped, own.headers, own.url = 200, b"", 0, {}, f"http://127.0.0.1:{own.server_port}"
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        yield own
        own.shutdown()


@pytest.mark.parametrize(
    "body, dropped",
    [
        (b"<html>Log in</html>", 0),
        (tar(*FILES)[:-40], 0),
        (tar(*FILES), 9),
        (tar("README"), 0),
        (tar(*FILES, "../../x"), 0),
    ],
    ids=["a page", "cut short", "dropped", "another archive", "a member outside"],
)
def test_a_bad_archive_is_an_error_and_is_not_cached(server, tmp_path, body, dropped):
    server.body, server.dropped = body, dropped
    with pytest.raises(AkvError):
        find_network(f"{server.url}/m7.tar.gz")
    assert not list(tmp_path.rglob("x"))
    server.body, server.dropped = tar(*FILES), 0
    assert (find_network(f"{server.url}/m7.tar.gz") / "final.raw").exists()


@pytest.mark.parametrize(
    "status, headers, advice",
    [
        (403, {"X-Error-Code": "GatedRepo"}, "hf auth login"),
        (200, {"ETag": "a", "X-Repo-Commit": "b" * 40}, "Try again"),
    ],
    ids=["gated", "dropped"],
)
def test_a_failed_hub_download_gives_advice(server, tmp_path, status, headers, advice):
    server.status, server.headers, server.dropped = status, headers, 9
    code = "import time; time.sleep = lambda _: 0; from akv.pretrained import *; model_file('some/model', 'f')"
    environment = {**os.environ, "HF_ENDPOINT": server.url, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
    environment["HF_HUB_ETAG_TIMEOUT"] = "1500000000"  # too long for poll()
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("akv.errors.AkvError") and advice in done.stderr.splitlines()[-1]
