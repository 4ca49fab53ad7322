"""The far side of the wire: as much of the Hugging Face Hub's HTTP interface as its client uses here."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hf_standin"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _answer(self, status, content=b"", **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def _serve(self):
        hub, path = self.server, self.path.partition("?")[0]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path.startswith("/store/"):
            hub.store[hashlib.sha256(body).hexdigest()] = body
            return self._answer(200)
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self._answer(401, {"error": "Invalid username or password."})
        if path == "/api/validate-yaml":
            return self._answer(200, {})
        if path == "/api/repos/create":
            return self._create(json.loads(body))
        if path.endswith(".git/info/lfs/objects/batch"):
            upload = {"actions": {"upload": {"href": f"{hub.url}/store/"}}}
            return self._answer(
                200, {"transfer": "basic", "objects": [o | upload for o in json.loads(body)["objects"]]}
            )
        found = re.fullmatch(r"(?:/api)?(?:/(dataset|model)s)?/([^/]+/[^/]+)(?:/(\w+)/[^/]+(?:/(.*))?)?", path)
        if not found or not (repository := hub.repositories.get((found[1] or "model", found[2]))):
            return self._answer(404, {"error": "Repository not found"}, X_Error_Code="RepoNotFound")
        return self._in_repository(repository, found[2], found[3], found[4], body)

    def _create(self, asked):
        key = asked.get("type") or "model", f"{asked['organization']}/{asked['name']}"
        private = asked.get("private") or asked.get("visibility") == "private"
        status = 409 if key in self.server.repositories else 200
        self.server.repositories.setdefault(key, {"private": bool(private), "files": {}})
        self._answer(status, {"url": f"{self.server.url}/{'datasets/' * (key[0] == 'dataset')}{key[1]}"})

    def _in_repository(self, repository, name, action, file, body):
        files = repository["files"]
        revision = hashlib.sha1(b"".join(files.values())).hexdigest()
        if action == "preupload":
            modes = [
                {
                    "path": each["path"],
                    "uploadMode": "lfs" if each["size"] > 10_000 else "regular",
                    "shouldIgnore": False,
                }
                for each in json.loads(body)["files"]
            ]
            return self._answer(200, {"files": modes})
        if action == "commit":
            for line in map(json.loads, body.splitlines()):
                if (value := line["value"]).get("path"):
                    stored = line["key"] == "lfsFile"
                    files[value["path"]] = (
                        self.server.store[value["oid"]] if stored else base64.b64decode(value["content"])
                    )
            return self._answer(
                200, {"commitUrl": f"{self.server.url}/{name}/commit/{revision}", "commitOid": revision}
            )
        if action == "resolve" and file not in files:
            return self._answer(404, X_Error_Code="EntryNotFound")
        if action == "resolve":
            return self._answer(
                200, files[file], ETag=f'"{hashlib.sha256(files[file]).hexdigest()}"', X_Repo_Commit=revision
            )
        return self._answer(200, {"id": name, "private": repository["private"], "sha": revision})

    do_GET = do_HEAD = do_POST = do_PUT = _serve


@contextmanager
def standin_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.url, hub.repositories, hub.store = f"http://127.0.0.1:{hub.server_port}", {}, {}
        threading.Thread(target=hub.serve_forever, args=[0.02], daemon=True).start()
        yield hub
        hub.shutdown()
