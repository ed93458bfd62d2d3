"""An SMTP server on loopback, with as much of the protocol as one message needs."""

import base64
import email
import email.policy
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest


class Session(StreamRequestHandler):
    def say(self, line):
        self.wfile.write(f"{line}\r\n".encode())

    def handle(self):
        self.say("220 ready")
        recipients = []
        while line := self.rfile.readline().decode().strip():
            verb = line.split()[0].upper()
            if verb in self.server.refusals:
                self.say(self.server.refusals[verb])
            elif verb == "EHLO":
                self.say("250-hello\r\n250-STARTTLS\r\n250 AUTH PLAIN")
            elif verb == "STARTTLS":
                self.say("220 go ahead")
                self.request = self.server.tls.wrap_socket(self.request, server_side=True)
                self.setup()
            elif verb == "AUTH":
                self.server.logins.append(base64.b64decode(line.split()[2]).decode().split("\0")[1:])
                self.say("235 welcome")
            elif verb == "DATA":
                self.take_message(recipients)
            elif verb == "QUIT":
                self.say("221 bye")
                return
            else:
                recipients += [line.partition("<")[2].rstrip(">")] if verb == "RCPT" else []
                self.say("250 ok")

    def take_message(self, recipients):
        self.say("354 go ahead")
        lines = (line.removeprefix(b".") for line in iter(self.rfile.readline, b".\r\n"))
        message = email.message_from_bytes(b"".join(lines), policy=email.policy.default)
        message.recipients = recipients
        self.server.messages.append(message)
        self.say("250 taken")


class MailServer(ThreadingTCPServer):
    """`refusals` holds replies by verb, such as {"RCPT": "550 unknown"}."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Session)
        self.port, self.tls = self.server_address[1], None
        self.messages, self.logins, self.refusals = [], [], {}
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()


@pytest.fixture
def mail_server():
    with MailServer() as server:
        yield server
