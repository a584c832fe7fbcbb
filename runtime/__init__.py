"""The server inside a Genie's container. It needs only Debian's aiohttp and PyYAML."""
