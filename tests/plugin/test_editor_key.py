"""The hosted editor's key, from QGIS's authentication store to a local stand-in for the service."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from qgis.core import QgsApplication, QgsAuthMethodConfig, QgsProcessingException

KEY = "made-up-for-this-test"


def stored(**fields):
    store, config = QgsApplication.authManager(), QgsAuthMethodConfig("Basic")
    assert store.setMasterPassword("made up too", True)
    config.setName("Gemini")
    config.setConfigMap(fields)
    assert store.storeAuthenticationConfig(config)[0]
    return config.id()


@pytest.fixture
def keys_sent(monkeypatch):
    """The stand-in turns every request down, and repeats the key in its answer."""
    keys = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            keys.append(self.headers["x-goog-api-key"])
            self.send_response(400)
            self.end_headers()
            self.wfile.write(json.dumps({"error": {"code": 400, "message": f"{keys[-1]} is bad."}}).encode())

    server = HTTPServer(("127.0.0.1", 0), Handler)
    for name in ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GOOGLE_API_KEY", "inherited")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield keys
    server.shutdown()
    server.server_close()


def test_a_stored_key_reaches_the_service_and_no_log(processing, scene, keys_sent, feedback, tmp_path):
    parameters = {"IMAGE": scene["VIEW_1"], "EDITOR": "gemini", "EDITOR_KEY": stored(password=KEY)}
    with pytest.raises(QgsProcessingException, match="is bad") as refusal:
        processing.run("ifma:seasons", {**parameters, "OUTPUT": str(tmp_path)}, feedback=feedback)
    assert keys_sent == [KEY]
    assert KEY not in str([refusal.value, feedback.commands, feedback.infos, feedback.warnings])


def test_an_unusable_entry_is_refused_before_the_engine_starts(
    processing, pair, keys_sent, feedback, tmp_path
):
    parameters = {"IMAGES": list(pair.values()), "EDITOR": "gemini", "OUTPUT": str(tmp_path)}
    for entry, fault in ((KEY, "names no entry"), (stored(username="only"), "has no password")):
        with pytest.raises(QgsProcessingException, match=fault) as refusal:
            processing.run("ifma:adapt", {**parameters, "EDITOR_KEY": entry}, feedback=feedback)
        assert KEY not in str(refusal.value)
    assert not feedback.commands
