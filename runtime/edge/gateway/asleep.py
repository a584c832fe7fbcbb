"""The page at a sleeping Genie's address. It wakes nothing, and only leads to the panel."""

import html

from aiohttp import web

# The sleeper's route sets this. host/lib/routes.sh writes that.
LINK = "X-Genie-Asleep"
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Asleep</title>
<style>
  :root {{ color-scheme: light dark; font: 16px system-ui, sans-serif; }}
  main {{ max-width: 24rem; margin: 20vh auto 0; padding: 0 1rem; }}
</style>
<main>
  <h1>This Genie is asleep</h1>
  <p>Its data is kept. <a href="{link}" target="_top">Open it in the panel</a> to wake it.</p>
</main>
</html>
"""
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
}


async def page(request: web.Request) -> web.Response:
    # Under the gateway's own name, the header would be the client's.
    if request.host.lower().startswith("gateway.") or LINK not in request.headers:
        raise web.HTTPNotFound
    text = PAGE.format(link=html.escape(request.headers[LINK]))
    return web.Response(text=text, status=503, content_type="text/html", headers=HEADERS)
