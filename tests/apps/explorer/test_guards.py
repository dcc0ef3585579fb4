"""Who the server answers, and what it never gives away."""

import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import vbiopsy
from tests.support.explorer import PAIRED, Client, exploring
from vbiopsy.apps.explorer.app import STATIC
from vbiopsy.runs.latest import LATEST_FILE, LatestRun

ROUTES = ["overview", "patient", "sliders", "draw", "scores", "tile", "similar", "neighbors"]


def test_it_listens_on_loopback_alone(running):
    listening = [one.laddr for one in psutil.Process().net_connections() if one.status == psutil.CONN_LISTEN]
    assert [address.ip for address in listening if address.port == running.port] == ["127.0.0.1"]


@pytest.mark.parametrize("route", ROUTES)
def test_no_data_comes_without_the_key(client, route):
    assert client.post(route).status in (200, 400)
    for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": f"Bearer {client.key[:-1]}é"}):
        assert client.send("POST", f"/api/{route}", "{}", **headers).status == 403
    assert client.send("GET", f"/api/{route}").status == 405


def test_each_launch_has_its_own_key(client, index):
    with exploring(index) as other:
        other.key = client.key
        assert "earlier launch" in other.post("overview").text
        other.key = client.key[:-3]
        assert "cut off" in other.post("overview").text


@pytest.mark.parametrize("host", ["example.test", "localhost.example.test", "127.0.0.1.example.test:80", ""])
def test_another_host_name_is_refused_even_for_the_page(client, host):
    assert client.send("GET", "/", Host=host).status == 403
    assert client.send("POST", "/api/overview", "{}", Host=host, Authorization=f"Bearer {client.key}").status == 403


@pytest.mark.parametrize(
    ("origin", "status"),
    [("http://localhost:9000", 200), ("http://localhost:9001", 403), ("http://example.test", 403), ("null", 403)],
)
def test_a_tunnel_may_change_the_port_but_only_the_page_itself_may_ask(client, origin, status):
    headers = {"Host": "localhost:9000", "Origin": origin, "Authorization": f"Bearer {client.key}"}
    answer = client.send("POST", "/api/overview", "{}", **headers)
    assert answer.status == status
    assert "Access-Control-Allow-Origin" not in answer.headers


@pytest.mark.parametrize("path", ["/status.csv", "/tiles/007.png", "/../guard.py", "/%2e%2e/guard.py", "/main.js/"])
def test_no_address_reaches_a_file(client, path):
    assert client.send("GET", path).status == 404


def test_every_answer_forbids_other_sources_and_caching(client):
    for answer in client.send("GET", "/"), client.post("overview"), client.send("POST", "/"), client.send("GET", "/x"):
        policy = answer.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'")
        assert not re.search(r"unsafe|\*|http", policy)
        assert answer.headers["Cache-Control"] == "no-store"


def test_the_pages_files_name_no_other_site():
    for path in STATIC.iterdir():
        assert set(re.findall(r"https?://[^\"]*", path.read_text("utf-8"))) <= {"http://www.w3.org/2000/svg"}, path


def test_an_image_over_the_limit_is_refused_from_its_header(client):
    headers = {"Authorization": f"Bearer {client.key}", "Content_Length": str(50 * 10**6 + 1)}
    assert client.send("POST", "/api/tile", **headers).status == 413


def test_pictures_that_lead_out_of_the_folder_are_not_shown(copy, tmp_path):
    shutil.copy(copy / ".vbiopsy/own.png", tmp_path / "private.png")
    shutil.copy(copy / ".vbiopsy/preview.json", tmp_path / "private.json")
    LatestRun(own_tiles={PAIRED: "../private.png"}, mask_previews={PAIRED: str(tmp_path / "private.json")}).write(
        copy / LATEST_FILE
    )
    with exploring(copy) as client:
        (copy / "tiles/007.png").unlink()
        (copy / "tiles/007.png").symlink_to(tmp_path / "private.png")
        patient = client.ask("patient", name=PAIRED)
    assert (patient["virtual"], patient["own_tile"], patient["mri"]) == (None, None, [])
    assert ["leads outside" in warning for warning in patient["warnings"]] == [True] * 3


@pytest.mark.parametrize("name", ["status.csv", "intervals.csv", "model", "model/model.json", ".vbiopsy"])
def test_a_table_or_model_that_leads_out_of_the_folder_is_refused(copy, tmp_path, name):
    (copy / name).symlink_to((copy / name).rename(tmp_path / "moved"))
    with pytest.raises(vbiopsy.InputError, match="leads outside"):
        vbiopsy.explore(copy)


def test_a_link_out_is_found_behind_links_that_stay_in_or_go_round(copy, tmp_path):
    (copy / "model/loop").symlink_to(copy / "model/loop")
    (copy / "model/again").symlink_to(copy / "model")
    (copy / "model/further").symlink_to(copy / "tiles")
    vbiopsy.explore(copy).stop()
    (copy / "tiles/out").symlink_to(tmp_path)
    with pytest.raises(vbiopsy.InputError, match="leads outside"):
        vbiopsy.explore(copy)


def test_the_folder_itself_may_be_a_link(results, tmp_path):
    (tmp_path / "link").symlink_to(results)
    with exploring(tmp_path / "link") as client:
        assert client.ask("patient", name=PAIRED)["warnings"] == []


def test_a_port_in_use_is_named_and_a_stopped_one_is_free(running, index):
    with pytest.raises(vbiopsy.InputError, match=f"port {running.port} cannot be used"):
        vbiopsy.explore(index, port=running.port)
    with vbiopsy.explore(index) as other:
        Client(other).ask("overview")
    socket.create_server(("127.0.0.1", other.port)).close()


def test_the_command_prints_an_address_that_works_and_ends_quietly(results):
    command = [Path(sys.executable).with_name("vbiopsy"), "explore", results]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A test run that was started in the background ignores Ctrl+C, and its children would too.
    with subprocess.Popen(command, **pipes, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        try:
            url, port = re.fullmatch(r"Open (http://127.0.0.1:(\d+)/#key=.+)\n", process.stdout.readline()).groups()
            assert Client(SimpleNamespace(url=url, port=int(port))).ask("overview")["draws"]
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()
