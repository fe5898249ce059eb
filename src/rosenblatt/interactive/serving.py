"""The web server, which answers only this machine's user and sends only its own files."""

import asyncio
import logging
import secrets
import threading
import webbrowser
from concurrent.futures import Future
from html import escape
from socket import socket
from typing import Any, Self

from bokeh.application import Application
from bokeh.application.handlers import FunctionHandler
from bokeh.resources import Resources
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets
from tornado.routing import Matcher, Rule, RuleRouter

from rosenblatt.interactive.page import Page
from rosenblatt.interactive.table import Table

_HOSTS = ("127.0.0.1", "localhost")

# Closing the tab during play is no fault, and would be reported once for each unsent array.
logging.getLogger("bokeh.server.views.ws").addFilter(
    lambda record: "connection was closed" not in record.getMessage()
)


class _OwnPage(Matcher):
    """Refuses other sites' pages, also those whose name has been pointed at this machine."""

    def match(self, request: HTTPServerRequest) -> dict[str, Any] | None:
        own = f"http://{request.host}"
        local = request.host_name in _HOSTS and request.headers.get("Origin", own) == own
        return {} if local else None


class _Site(BokehTornado):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._tabs: dict[Any, Any] = {}

    def new_connection(self, protocol: Any, socket: Any, *args: Any) -> Any:
        connection = super().new_connection(protocol, socket, *args)
        self._tabs[connection] = socket
        return connection

    def client_lost(self, connection: Any) -> None:
        super().client_lost(connection)
        self._tabs.pop(connection, None)

    async def hang_up(self) -> None:
        """Close the open tabs' sockets, which Bokeh would leave to fail noisily."""
        for tab in self._tabs.values():
            tab.close()
        while self._tabs:  # Tornado drops one that does not answer in five seconds
            await asyncio.sleep(0.01)

    def resources(self, absolute_url: str | bool | None = None) -> Resources:
        """Only the scripts that the page uses, from here, whatever Bokeh's settings say."""
        return Resources(
            "server", root_url=f"{self.prefix}/", components=["bokeh", "bokeh-widgets"]
        )


class Playground:
    """A running playground. As a context manager, it stops at the end of the block.

    Attributes
    ----------
    url : str
        The page's address. Its random part keeps other users of this machine from the data.
    """

    def __init__(self, table: Table | None, port: int) -> None:
        try:
            sockets = bind_sockets(port, _HOSTS[0])
        except OSError as error:
            raise OSError(error.errno, f"Cannot listen on port {port}: {error.strerror}") from None
        prefix = secrets.token_hex(12)
        self.url = f"http://{_HOSTS[0]}:{sockets[0].getsockname()[1]}/{prefix}/"
        # A thread of its own keeps the page alive while a notebook runs other cells.
        started: Future[None] = Future()
        serving = self._serve(table, sockets, prefix, started)
        self._thread = threading.Thread(target=asyncio.run, args=[serving], daemon=True)
        self._thread.start()
        started.result()

    async def _serve(
        self, table: Table | None, sockets: list[socket], prefix: str, started: Future[None]
    ) -> None:
        def fill(document: Any) -> None:
            Page(document, table)

        try:
            self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
            site = _Site(
                Application(FunctionHandler(fill)),
                prefix=prefix,
                # Any port, since a tunnel may change it. _OwnPage sees that it is the page's own.
                extra_websocket_origins=[f"{host}:*" for host in _HOSTS],
                include_headers=[],
                include_cookies=[],
                websocket_max_message_size_bytes=2**20,
            )
            http = HTTPServer(RuleRouter([Rule(_OwnPage(), site)]))
            http.add_sockets(sockets)
            server = BaseServer(IOLoop.current(), site, http)
            server.start()
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(None)
        await self._stopping.wait()
        server.stop()
        await site.hang_up()
        await http.close_all_connections()

    def open(self) -> Self:
        """Show the page in the default browser."""
        webbrowser.open(self.url)
        return self

    def wait(self) -> None:
        """Block until Ctrl-C or `stop`."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # Windows does not interrupt a wait without a limit

    def stop(self) -> None:
        """Stop serving, and free the port."""
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<Playground at {self.url}>"

    def _repr_html_(self) -> str:
        url = escape(self.url)
        return (
            f'<iframe src="{url}" title="Rosenblatt playground" width="100%" height="950" '
            f'style="border: 0"></iframe><a href="{url}" target="_blank">Open in a tab</a>'
        )
