import re
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

import rosenblatt
from rosenblatt.cli import main

pytest.importorskip("bokeh")


def get(url, path=None, **headers):
    """Ask our own server, on loopback, whatever the headers claim."""
    place = urlsplit(url)
    connection = HTTPConnection(place.hostname, place.port, timeout=60)
    try:
        connection.request("GET", path or place.path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def listening(port):
    own = psutil.Process().net_connections()
    return [c.laddr.ip for c in own if c.status == psutil.CONN_LISTEN and c.laddr.port == port]


@pytest.fixture(scope="module")
def url():
    with rosenblatt.playground() as playground:
        yield playground.url


def test_it_listens_on_loopback_until_stopped():
    playground = rosenblatt.playground()
    port = urlsplit(playground.url).port
    assert listening(port) == ["127.0.0.1"]
    assert f'<iframe src="{playground.url}"' in playground._repr_html_()
    playground.stop()
    playground.stop()
    assert listening(port) == []


def test_it_serves_all_its_own_files(url, monkeypatch):
    monkeypatch.setenv("BOKEH_RESOURCES", "cdn")
    status, page = get(url, Cookie="notebook=secret")
    scripts = re.findall(r'src="([^"]+)"', page)
    assert status == 200 and len(scripts) == 2
    assert all(script.startswith(urlsplit(url).path) for script in scripts)
    assert [get(url, script)[0] for script in scripts] == [200, 200]


def test_other_hosts_origins_and_addresses_are_refused(url):
    port, path = urlsplit(url).port, urlsplit(url).path
    assert get(url, Host=f"localhost:{port}", Origin=f"http://localhost:{port}")[0] == 200
    assert get(url, "/")[0] == get(url, "/ws")[0] == 404
    for route in (path, f"{path}ws", f"{path}autoload.js"):
        assert get(url, route, Host=f"other.invalid:{port}")[0] == 404
        assert get(url, route, Origin="http://other.invalid")[0] == 404
        assert get(url, route, Origin=f"http://127.0.0.1:{port + 1}")[0] == 404


def test_what_the_command_refuses(url, tmp_path, capsys):
    (table := tmp_path / "a.csv").write_text("a,b,kind\n1,2,x\n3,4,y\n")
    port = str(urlsplit(url).port)
    for words, message in (
        ([str(table)], "both a TABLE and its --target"),
        ([str(table), "--target", "kinds"], "Did you mean 'kind'?"),
        ([str(table), "--target", "kind", "--ignore", "a,kind"], "no column 'kind'"),
        (["--port", port], f"Cannot listen on port {port}"),
    ):
        assert main(["playground", "--no-browser", *words]) == 1
        assert message in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="a child cannot be sent Ctrl-C alone")
def test_the_command_serves_until_ctrl_c(tmp_path):
    (table := tmp_path / "a.csv").write_text("a,b,kind\n1,2,x\n3,4,y\n")
    words = ["playground", table, "--target", "kind", "--no-browser"]
    # A test run in the background inherits an ignored Ctrl-C.
    script = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from rosenblatt.cli import main; sys.exit(main())"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, *words], **pipes) as process:
        try:
            assert get(process.stdout.readline().strip())[0] == 200
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert process.stderr.read() == "The playground is at this address. Ctrl-C stops it.\n"


def test_the_function_names_what_is_missing(monkeypatch):
    with pytest.raises(ValueError, match="both X and y"):
        rosenblatt.playground([[1, 2]])
    monkeypatch.setitem(sys.modules, "bokeh", None)
    with pytest.raises(ImportError, match=r"pip install 'rosenblatt\[playground\]'"):
        rosenblatt.playground()
