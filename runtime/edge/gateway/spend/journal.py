"""The record of model calls and refused names, in SQLite.

An old and a new gateway both write to it during an update. A call is stored before it is sent,
so that a crash leaves what was known of it.
"""

import json
import sqlite3
import time
import uuid
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

Json = dict[str, Any]
BY_HAND = "hand"
# Collected entries stay, so that a database that was restored can collect them again.
KEPT_SECONDS = 100 * 24 * 3600
SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS identity (only_row INTEGER PRIMARY KEY, id TEXT);
CREATE TABLE IF NOT EXISTS open_calls (id TEXT PRIMARY KEY, instance TEXT, entry TEXT,
                                       month_account TEXT, task_account TEXT, usd REAL);
CREATE TABLE IF NOT EXISTS entries (place INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE,
                                    installation TEXT, at REAL, entry TEXT);
CREATE INDEX IF NOT EXISTS entries_in_order ON entries (installation, place);
CREATE TABLE IF NOT EXISTS collected (installation TEXT PRIMARY KEY, place INTEGER);
CREATE TABLE IF NOT EXISTS totals (account TEXT PRIMARY KEY, usd REAL);
CREATE TABLE IF NOT EXISTS told (account TEXT PRIMARY KEY, installation TEXT,
                                 elsewhere REAL, budget REAL);
"""


def month_account(agent: str, at: float) -> str:
    return f"{agent}/{time.strftime('%Y-%m', time.gmtime(at))}"


def task_account(agent: str, task: str) -> str:
    return f"{agent}/{task}"


class Journal:
    def __init__(self, path: Path, instance: str = "") -> None:
        self._instance = instance
        self._db = sqlite3.connect(path, isolation_level="IMMEDIATE")
        self._db.executescript(SCHEMA)
        with self._db:
            self._db.execute("INSERT OR IGNORE INTO identity VALUES (1, ?)", [str(uuid.uuid4())])
        self.id = str(self._value("SELECT id FROM identity"))

    def note(self, call: Json) -> None:
        """Store what is known of an open call. It counts against budgets at once."""
        month = month_account(call["agent"], call["at"])
        task = call["task"] and task_account(call["agent"], call["task"])
        row = (call["id"], self._instance, json.dumps(call), month, task, call["cost_usd"] or 0)
        with self._db:
            self._db.execute("REPLACE INTO open_calls VALUES (?, ?, ?, ?, ?, ?)", row)

    def drop(self, call_id: str) -> None:
        """Forget a call that the model did not take."""
        with self._db:
            self._db.execute("DELETE FROM open_calls WHERE id = ?", [call_id])

    def close(self, call_id: str) -> None:
        query = "DELETE FROM open_calls WHERE id = ? RETURNING entry, month_account, task_account"
        with self._db:
            for entry, *accounts in self._db.execute(query, [call_id]).fetchall():
                call = json.loads(entry)
                self._append(call)
                self._db.executemany(
                    """INSERT INTO totals VALUES (?, ?)
                       ON CONFLICT (account) DO UPDATE SET usd = usd + excluded.usd""",
                    [(account, call["cost_usd"] or 0) for account in accounts if account],
                )

    def close_all_but(self, call_ids: Collection[str], instances: Collection[str]) -> None:
        """Close the calls that nobody follows: neither this gateway nor one of these others."""
        for call_id, instance in self._db.execute("SELECT id, instance FROM open_calls").fetchall():
            if call_id not in call_ids and instance not in instances:
                self.close(call_id)

    def add(self, entry: Json) -> None:
        with self._db:
            self._append(entry)

    def spent(self, account: str) -> float:
        query = """SELECT total(usd) FROM (
                       SELECT usd FROM totals WHERE account = ?1
                       UNION ALL SELECT elsewhere FROM told WHERE account = ?1
                       UNION ALL SELECT usd FROM open_calls
                           WHERE ?1 IN (month_account, task_account))"""
        return round(float(self._value(query, account)), 9)

    def told_budget(self, account: str) -> float | None:
        found = self._value("SELECT budget FROM told WHERE account = ?", account)
        return None if found is None else float(found)

    def tell(self, installation: str, accounts: Mapping[str, Json]) -> None:
        """Store what each account has spent on other Marquees, and each open task's budget."""
        rows = {(key, installation, a["elsewhere"], a["budget"]) for key, a in accounts.items()}
        known = self._db.execute("SELECT * FROM told WHERE installation = ?", [installation])
        if set(known) != rows:
            with self._db:
                self._db.execute("DELETE FROM told WHERE installation = ?", [installation])
                self._db.executemany("REPLACE INTO told VALUES (?, ?, ?, ?)", rows)

    def after(self, installation: str, entry_id: str, most: int = -1) -> list[Json]:
        """List the entries after that one or, if it is unknown here, from the first."""
        query = """SELECT entry FROM entries WHERE installation = ?
                   AND place > coalesce((SELECT place FROM entries WHERE id = ?), 0)
                   ORDER BY place LIMIT ?"""
        rows = self._db.execute(query, [installation, entry_id, most])
        return [json.loads(entry) for (entry,) in rows]

    def mark_collected(self, installation: str, entry_id: str) -> None:
        query = """REPLACE INTO collected SELECT installation, place FROM entries
                   WHERE (installation, id) = (?, ?)
                     AND place NOT IN (SELECT place FROM collected)"""
        with self._db:
            self._db.execute(query, [installation, entry_id])

    def prune(self) -> None:
        query = """DELETE FROM entries WHERE at < ? AND (installation = ? OR place <=
                   (SELECT place FROM collected WHERE installation = entries.installation))"""
        with self._db:
            self._db.execute(query, [time.time() - KEPT_SECONDS, BY_HAND])

    def _append(self, entry: Json) -> None:
        row = (entry["id"], entry["installation"], entry["at"], json.dumps(entry))
        self._db.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?)", row)

    def _value(self, query: str, *values: object) -> Any:
        return next((row[0] for row in self._db.execute(query, values).fetchall()), None)
