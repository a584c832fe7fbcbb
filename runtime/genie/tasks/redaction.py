"""Keep the Genie's secrets out of what it records, also when one arrives in pieces."""

import re
from collections.abc import Iterable


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: set[str] = set()
        self.add(secrets)

    @property
    def secrets(self) -> list[str]:
        return sorted(self._secrets)

    def add(self, secrets: Iterable[str]) -> None:
        self._secrets.update(filter(None, secrets))
        longest_first = sorted(self._secrets, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def clean(self, text: str) -> str:
        return self._pattern.sub("[redacted]", text)

    def cut(self, text: str, most: int) -> str:
        """Clean the text and then shorten it, so that no secret is cut in two."""
        text = self.clean(text)
        left_out = len(text) - most
        return (
            f"{text[:most]}\n[{left_out:,} more characters are left out]" if left_out > 0 else text
        )

    def split(self, text: str) -> tuple[str, str]:
        """Return the cleaned text, and apart from it an end that may yet turn into a secret."""
        safe = len(text)
        for secret in self._secrets:
            for start in range(max(0, len(text) - len(secret) + 1), safe):
                if text[start] == secret[0] and secret.startswith(text[start:]):
                    safe = start
                    break
        for found in self._pattern.finditer(text):
            if found.start() < safe < found.end():
                safe = found.start()
        return self.clean(text[:safe]), text[safe:]
