import io
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from bench.cli.data import app
from bench.data.fetch import transfer
from bench.data.load import load
from bench.data.source import locate


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, start = self.server, int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.asked[self.path] += 1
        server.starts.append(start)
        fault = server.faults[self.path].pop(0) if server.faults.get(self.path) else None
        if isinstance(fault, int) or self.path not in server.files:
            self.send_response(fault or 404)
            self.send_header("Retry-After", "7")
            return self.end_headers()
        start = 0 if fault == "no ranges" else start
        body = server.files[self.path][start:]
        self.send_response(200 if not start else 206 if body else 416)
        if fault != "no length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault in {"truncate", "stall"} else body)
        if fault == "stall":
            server.closing.wait()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Serves `files` on loopback. `faults` lists how the first requests for a path go wrong."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.asked, self.starts = {}, {}, Counter(), []
        self.closing = threading.Event()

    def handle_error(self, *_):
        """Clients hang up on purpose."""


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Every download of every test here goes to this server."""
    with Server() as server:
        monkeypatch.setenv("BENCH_BUNDLEREC_URL", server.url)
        monkeypatch.setenv("BENCH_AMAZON_URL", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.002,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses between attempts, recorded and not taken."""
    waits = []
    monkeypatch.setattr(transfer, "sleep", waits.append)
    return waits


@pytest.fixture
def picture():
    def encode(colour="red", size=(40, 30), mode="RGB", format="PNG", **options):
        content = io.BytesIO()
        Image.new(mode, size, colour).save(content, format, **options)
        return content.getvalue()

    return encode


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def run(write, tmp_path):
    """Import into `shop` from the command line, and return what it prints."""

    def run(orders, *flags, name="orders.csv", to="shop"):
        orders = orders.to_csv(index=False) if isinstance(orders, pd.DataFrame) else orders
        path = write(name, orders) if isinstance(orders, str | bytes) else orders
        arguments = ["import", *filter(None, [path]), "--to", tmp_path / to, *flags]
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    return run


@pytest.fixture
def load_named(tmp_path):
    return lambda name: load(locate(str(name), tmp_path, tmp_path / "cache"))


@pytest.fixture
def bundlerec_files():
    """A made-up domain in BundleRec's layout."""
    return {
        "item_idx_mapping.csv": "item ID,source ID\n0,0012345678\n" + "".join(f"{n},B00{n}\n" for n in range(1, 8)),
        "item_titles.csv": 'item ID,titles\n2,"Salt &amp; pepper, fine"\n0,Tea\n1,Cup\n',
        "item_categories.csv": 'item ID,categories\n0,"[[Food,Coffee, Tea & Cocoa,Tea],[Gifts]]"\n1,[[]]\n',
        "bundle_item.csv": "bundle ID,item ID\n0,0\n0,1\n1,1\n1,2\n",
        "user_bundle.csv": "user ID,bundle ID,timestamp\n5,1,1400000000\n6,0,1400000000\n",
        "user_item_pretrain.csv": "user ID,item ID,timestamp\n9,3,1300000000\n9,4,1300000000\n5,7,1300086400\n",
    }
