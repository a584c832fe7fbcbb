import re

import pytest

from fleet.store import transitions
from tests.support.records import add_backup, add_marquee, do, running_chat, sql


@pytest.fixture
def chat(store):
    return do(transitions.set_volume, running_chat(add_marquee()), "volume")


@pytest.mark.parametrize("action", ["purge", "delete"])
def test_a_purge_removes_only_the_backups_that_its_page_showed(admin, chat, action):
    shown = [add_backup(chat, days) for days in range(1, 5)]
    page = f"/genies/{chat.id}" if action == "purge" else f"/agents/{chat.agent_id}"
    hidden = re.findall(r'name="shown_backup" value="(\w+)"', admin.get(page).text)
    add_backup(chat, 0)

    form = {"confirm": "reviewer", "backups": "remove", "shown_backup": hidden}
    admin.post(f"{page}/{action}", form)

    assert sql("SELECT snapshots FROM copies WHERE kind = 'forget'") == [(shown,)]
