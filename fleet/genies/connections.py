"""The HTTP client for Genies and gateways. It takes nothing from the environment."""

import asyncio
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from fleet.settings import settings
from fleet.support import loop


@dataclass(frozen=True)
class Request:
    host: str  # with its port, as in the header
    method: str
    path: str
    headers: Mapping[str, str]
    body: bytes | None
    seconds: float  # 0 means a probe's time
    most_bytes: int


class Connections:
    """Connections to one Traefik that are kept open. They serve any name that it has."""

    def __init__(self, url: str, address: str, trust: ssl.SSLContext) -> None:
        parts = urlsplit(url)
        self._name, self._trust = parts.hostname or "", trust
        self._scheme, self._host, self._port = parts.scheme, address or self._name, parts.port
        self._session: aiohttp.ClientSession | None = None

    async def send(self, request: Request) -> tuple[int, bytes]:
        """Return the status and, if that is 2xx, the start of the body. Or raise OSError."""
        try:
            async with asyncio.timeout(request.seconds or 2 * settings().probe_seconds):
                return await self._send(request)
        except aiohttp.ClientConnectorCertificateError as error:
            raise error.certificate_error from None
        except aiohttp.ClientConnectorError as error:
            # A reset has a number. Without one, the other side has closed in the handshake.
            if type(error.os_error) is ConnectionResetError and error.os_error.errno is None:
                raise ssl.SSLEOFError("it hung up in the handshake") from None
            raise error.os_error from None
        except TimeoutError:
            raise TimeoutError from None
        except (aiohttp.ClientError, ValueError) as error:
            raise ConnectionError(str(error) or type(error).__name__) from None

    async def end(self) -> None:
        if self._session:
            await self._session.close()

    def close(self) -> None:
        loop.run(self.end())

    async def _send(self, request: Request) -> tuple[int, bytes]:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, ssl=self._trust),
                cookie_jar=aiohttp.DummyCookieJar(),
                skip_auto_headers=["Accept-Encoding", "Content-Type"],
                auto_decompress=False,  # so that `most_bytes` holds
            )
        server = URL.build(scheme=self._scheme, host=self._host, port=self._port)
        patience = settings().probe_seconds
        async with self._session.request(
            request.method,
            URL(f"{server}{request.path}", encoded=True),
            headers={"Host": request.host, **request.headers},
            data=request.body,
            allow_redirects=False,
            server_hostname=self._name if self._scheme == "https" else None,
            timeout=aiohttp.ClientTimeout(
                sock_connect=patience, sock_read=request.seconds or patience
            ),
        ) as response:
            content = bytearray()
            while response.status // 100 == 2 and len(content) < request.most_bytes:
                if not (chunk := await response.content.read(request.most_bytes - len(content))):
                    break
                content += chunk
            return response.status, bytes(content)
