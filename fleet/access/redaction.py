"""Keep known secrets out of the text that is stored about a run."""

import json
import re

# Hiding a value such as "1" or "true" would garble a log and protect nothing.
SHORTEST_SECRET = 6


class Redactor:
    def __init__(self, *secrets: str) -> None:
        self._secrets: set[str] = set()
        self.add(*secrets)

    def add(self, *secrets: str) -> None:
        for secret in secrets:
            # Also as a log may show it: line by line, or escaped.
            forms = {secret, json.dumps(secret)[1:-1], *map(str.strip, secret.splitlines())}
            self._secrets |= {form for form in forms if len(form) >= SHORTEST_SECRET}

    @property
    def forms(self) -> list[str]:
        """Every text that is hidden, the longest first."""
        return sorted(self._secrets, key=lambda form: (-len(form), form))

    def hide(self, text: str) -> str:
        for secret in self.forms:
            text = text.replace(secret, "[redacted]")
        return text

    def clean(self, text: str) -> str:
        # Postgres stores no NUL, and a container's escape codes should reach no terminal.
        return re.sub("[\0-\x08\x0b-\x1f]", "", self.hide(text))
