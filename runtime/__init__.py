"""The server inside a Genie's container. It needs only Debian's aiohttp, PyYAML and tomlkit."""
