"""A route is a file that the deploy writes. Nothing in an image or a container has a say in it."""

from tests.support.host import STATE
from tests.support.records import kinds, runs_of


def test_an_images_labels_take_no_neighbours_address_and_traefik_has_no_docker_socket(fleet, genie):
    host, neighbour = fleet.mq1, genie
    endpoint, name = fleet.genie(neighbour).endpoint, fleet.genie(neighbour).target.host_name
    router = "traefik.http.routers.x"
    labels = f'{router}.rule=Host(\\"{name}\\") {router}.priority=9999 {router}.tls=true'
    host.sh(f"""docker create --name draft {host.tiny_image()}
                docker commit --change 'LABEL {labels}' draft tiny:greedy && docker rm draft""")

    fleet.start("greedy", image="tiny:greedy")

    # The tiny image's answer has no body, and the neighbour's has.
    assert endpoint.exchange("GET", "/api/health") == (200, b'{"status": "ok"}')
    assert "docker.sock" not in str(host.inspect("genie-traefik")["Mounts"])


def test_a_lost_route_is_written_again_and_a_stop_removes_it(fleet, genie):
    chat, routes = genie, f"{STATE}/edge/dynamic/route-*"

    fleet.mq1.sh(f"rm {routes}")

    fleet.guard(lambda: "repaired" in kinds(fleet.marquee()), "the repair")
    fleet.guard(lambda: fleet.answers(chat), "the route")
    assert runs_of(chat) == []
    fleet.stop(chat)
    assert fleet.mq1.sh(f"ls {routes} 2>/dev/null || true") == ""


def test_a_genie_at_its_process_limit_stays_with_a_notice_that_names_the_limit(fleet):
    chat, host = fleet.start(processes=40), fleet.mq1
    container = fleet.container(chat)
    fill = """import threading, time
while True:
    try: threading.Thread(target=time.sleep, args=[600]).start()
    except RuntimeError: time.sleep(0.01)"""
    host.sh(f"docker exec --detach {container} python3 -c '{fill}'")

    fleet.when(chat, lambda now: "limit of 40 processes" in now.summary, guarded=True)
    host.sh(f"docker pause {container}; docker unpause {container}")  # unhealthy, without the wait

    assert host.inspect(container)["State"]["Health"]["Status"] == "unhealthy"
    fleet.sweeps(2)
    assert fleet.answers(chat)
    assert (kinds(chat), host.inspect(container)["RestartCount"]) == (["start", "running"], 0)
    host.sh("pkill -f '^python3 -c import threading'")
    fleet.when(chat, lambda now: now.summary == "", guarded=True)
