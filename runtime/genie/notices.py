"""What the Genie's people should know. The panel shows it, and the container's log has it too."""

import contextlib
from collections.abc import Iterable, Iterator


class Notices:
    def __init__(self) -> None:
        self._by_topic: dict[str, list[str]] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(each for said in self._by_topic.values() for each in said))

    def set(self, topic: str, notices: Iterable[str] = ()) -> None:
        """Replace what is said about the topic."""
        now = list(notices)
        for notice in now:
            if notice not in self._by_topic.get(topic, ()):
                print(notice, flush=True)
        self._by_topic[topic] = now

    def add(self, topic: str, notices: Iterable[str]) -> None:
        """Keep these until the next start, with the last few before them."""
        self.set(topic, [*self._by_topic.get(topic, ()), *notices][-5:])

    @contextlib.contextmanager
    def of_failure(self, what: str) -> Iterator[None]:
        """Turn an error into a notice. An agent can do anything to the files that a step uses."""
        try:
            yield
        except Exception as error:  # noqa: BLE001
            self.set(what, [f"{what} ({error})."])
        else:
            self.set(what)
