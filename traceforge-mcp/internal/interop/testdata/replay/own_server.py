"""Starts a server on a free port, waits for it, and has it pay a refund.

own_server.py URL
"""

import http.server
import socket
import sys
import threading
import time
import urllib.request


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(urllib.request.urlopen(sys.argv[1], b"12").read())


with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    address = probe.getsockname()


def serve():
    http.server.HTTPServer(address, Handler).serve_forever()


server = threading.Thread(target=serve, daemon=True)
while True:
    try:
        print(urllib.request.urlopen(f"http://127.0.0.1:{address[1]}/", b"").read().decode())
        break
    except OSError:  # as it must at first
        if not server.is_alive():
            server.start()
        time.sleep(0.05)
