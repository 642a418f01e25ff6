"""An OpenID Connect issuer on loopback."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

AUDIENCE = "api://afterwit"


class LoopbackIssuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = self.name = f"http://127.0.0.1:{self.server_port}"
        self.private_keys, self.published, self.requests = {}, {}, []
        self.is_down = False
        self.answering = threading.Event()
        self.answering.set()

    def publish(self, key_id, algorithm="ES256", **fields):
        is_rsa = algorithm != "ES256"
        key = rsa.generate_private_key(65537, 2048) if is_rsa else ec.generate_private_key(ec.SECP256R1())
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
        self.private_keys[key_id], self.published[key_id] = (
            (jwt.Key.load(key, algorithm), algorithm),
            public | {"kid": key_id, **fields},
        )

    def token(self, key_id="first", *, headers=None, **claims):
        """A claim of None is left out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "ann", "exp": time.time() + 600, "tid": "acme"}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(claims, *self.private_keys[key_id], headers={"kid": key_id, **(headers or {})})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server
        issuer.requests.append(self.path)
        issuer.answering.wait()
        documents = {
            "/.well-known/openid-configuration": {"issuer": issuer.name, "jwks_uri": f"{issuer.url}/keys"},
            "/keys": {"keys": list(issuer.published.values())},
        }
        self.send_response(500 if issuer.is_down else 200)
        self.end_headers()
        self.wfile.write(json.dumps(documents[self.path]).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running_issuer():
    with LoopbackIssuer() as issuer:
        issuer.publish("first")
        threading.Thread(target=issuer.serve_forever, args=(0.01,)).start()
        try:
            yield issuer
        finally:
            issuer.answering.set()
            issuer.shutdown()
