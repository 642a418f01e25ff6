"""HTTP/1.1 with a bound on a request's line and headers, which uvicorn would hold in memory at any size."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 65_536


class BoundedHead(HttpToolsProtocol):
    _held = 0
    """Bytes since the parser last handed anything on. Trailers count as headers do."""

    def data_received(self, data: bytes | memoryview) -> None:
        while data and not self.transport.is_closing():
            room = MAX_HEAD_BYTES - self._held
            piece, data = data[:room], data[room:]
            self._held += len(piece)
            super().data_received(piece)
            if self._held == MAX_HEAD_BYTES:
                self.send_400_response(f"The request line and headers are over {MAX_HEAD_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)
