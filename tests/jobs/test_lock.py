import os
import signal
import time

from jobs.queue import lock, queues
from lab.shell import wait_for


def test_only_one_holds_it_and_it_lives_as_long_as_an_attempt_may():
    with lock.held("chat:1") as first, lock.held("chat:1") as second:
        assert (bool(first), second) == (True, None)
        assert 1800 < queues.redis().ttl("genie:lock:chat:1") <= 1860
        assert not queues.enqueue_once(queues.CHATS, "chat:1", "builtins.print")
    with lock.held("chat:1") as third:
        assert third


def test_a_living_holder_keeps_it_and_a_killed_one_is_taken_over(configure):
    configure(heartbeat_seconds=0.05, dead_after_seconds=1)
    if not (holder := os.fork()):
        lock.Lock("chat:1").acquire()
        time.sleep(60)
        os._exit(0)
    wait_for(lambda: queues.redis().exists("genie:lock:chat:1"), "the holder")
    heir = lock.Lock("chat:1")
    time.sleep(1.2)
    kept = not heir.acquire()

    os.kill(holder, signal.SIGKILL)
    os.waitpid(holder, 0)

    assert kept
    wait_for(heir.acquire, "the takeover")
    heir.release()


def test_a_holder_that_lost_it_learns_so_and_cannot_release_it(configure):
    configure(heartbeat_seconds=0.05)
    with lock.held("chat:1") as first:
        queues.redis().set("genie:lock:chat:1", "someone else")
        wait_for(lambda: first.lost, "the holder to notice")

    assert queues.redis().get("genie:lock:chat:1") == b"someone else"
