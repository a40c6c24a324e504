"""A server for the tests. It serves its folder, and sends headers that a preview must drop."""

import base64
import hashlib
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Handler(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Set-Cookie", "planted=1; Path=/")
        self.send_header("Clear-Site-Data", '"cookies"')
        self.send_header("Content-Security-Policy", "default-src *")
        super().end_headers()

    def do_GET(self):
        with open("requests.log", "a") as log:
            print(self.path, self.headers, file=log)
        if self.path.startswith("/to?"):
            self.send_response(302)
            self.send_header("Location", self.path.removeprefix("/to?"))
            self.end_headers()
        elif key := self.headers["Sec-WebSocket-Key"]:
            proof = hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
            self.wfile.write(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                             b"Sec-WebSocket-Accept: " + base64.b64encode(proof) + b"\r\n\r\n\x81\x04live")
            self.rfile.read(1)
        else:
            super().do_GET()

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.upper())


ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
