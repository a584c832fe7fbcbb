"""The gateway's own errors."""

from aiohttp import web

from runtime.edge.gateway import terms


class RefusalError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def response(self, as_text: bool) -> web.Response:
        """Git shows its user only a plain text, and the model APIs' clients only JSON."""
        if as_text:
            asking = {"WWW-Authenticate": 'Basic realm="gateway"'} if self.status == 401 else {}
            return web.Response(status=self.status, text=f"{self}\n", headers=asking)
        return web.json_response(terms.refusal(self.status, str(self)), status=self.status)
