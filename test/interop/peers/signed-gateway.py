"""HTTPS on loopback in front of an API. It passes on only what botocore would sign alike. Arguments: API, key, certificate."""

import http.server
import re
import ssl
import sys
import urllib.error
import urllib.request

import botocore.session
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest

api, key, certificate = sys.argv[1:]
signer = SigV4Auth(botocore.session.get_session().get_credentials(), "execute-api", "us-east-1")


class Gateway(http.server.BaseHTTPRequestHandler):
    def is_signed(self, body):
        given = re.search(r"SignedHeaders=(.+), ?Signature=(\w+)", self.headers.get("authorization", ""))
        if not given:
            return False
        headers = {name: self.headers[name] for name in given[1].split(";")}
        request = AWSRequest(self.command, f"https://{self.headers['host']}{self.path}", headers, body)
        request.context["timestamp"] = self.headers["x-amz-date"]
        return signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request) == given[2]

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, reply = 403, b'{"message":"Forbidden"}'
        if self.is_signed(body):
            headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
            try:
                answer = urllib.request.urlopen(urllib.request.Request(api + self.path, body or None, headers, method=self.command))
            except urllib.error.HTTPError as refusal:
                answer = refusal
            status, reply = answer.status, answer.read()
        self.send_response(status)
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_GET

    def log_message(self, *_):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Gateway)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(certificate, key)
server.socket = context.wrap_socket(server.socket, server_side=True)
print(f"https://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
