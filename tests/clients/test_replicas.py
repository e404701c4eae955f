"""The topology of deploy/compose.yaml as local processes, with one replica killed under load."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import dask.array
import numpy as np
import pytest
import requests
import zarr
from distributed import Client, LocalCluster, wait
from local_s3 import free_port, running, s3_server

NGINX_SITE = Path(__file__).parents[2] / "deploy" / "nginx.conf"
TEMPORARY = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]


def nginx_command(folder, port, replica_ports):
    site = NGINX_SITE.read_text().replace("listen 8080", f"listen 127.0.0.1:{port}")
    site = site.replace("/var/log/nginx", str(folder))
    for number, replica_port in enumerate(replica_ports, 1):
        site = site.replace(f"replica-{number}:8080", f"127.0.0.1:{replica_port}")
    paths = "".join(f"{name}_temp_path {folder / name};" for name in TEMPORARY)
    main = f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{{paths}\n{site}}}"
    (folder / "nginx.conf").write_text(main)
    return [shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"]


@pytest.fixture
def values():
    return np.random.default_rng(0).integers(0, 1000, (48, 256, 512), dtype="i4")


@pytest.fixture
def topology(binary, values, tmp_path):
    """nginx's URL, and each replica's process and URL."""
    zarr.create_array(tmp_path / "cube", data=values, shards=(8, 256, 512), chunks=(2, 256, 512))
    with ExitStack() as stack:
        s3 = stack.enter_context(s3_server())
        s3.upload("data", tmp_path, ["cube"])
        replicas = {}
        for _ in range(2):
            port = free_port()
            command = [binary, "serve", "s3://data", "--listen", f"127.0.0.1:{port}"]
            replicas[port] = stack.enter_context(running(command, port, s3.variables))
        front = free_port()
        stack.enter_context(running(nginx_command(tmp_path, front, replicas), front, {}))
        urls = [f"http://127.0.0.1:{port}" for port in (front, *replicas)]
        yield urls[0], list(zip(replicas.values(), urls[1:], strict=True))


def answered(url, route):
    pattern = rf'requests_total{{route="{route}",status="200"}} (\d+)'
    return sum(map(int, re.findall(pattern, requests.get(f"{url}/metrics").text)))


def test_nginx_divides_requests_and_retries_on_the_other_replica(topology, values, tmp_path):
    url, [(first, first_url), (_, second_url)] = topology

    def read_points():
        for n in range(40):
            answer = requests.get(f"{url}/v1/slice/data/cube?sel=0,0,{n}&access_token=hush")
            assert answer.json()["data"] == values[0, 0, n]

    read_points()
    once = [answered(replica, "slice") for replica in (first_url, second_url)]
    read_points()
    assert min(once) > 0
    assert [answered(replica, "slice") / 2 for replica in (first_url, second_url)] == once

    first.kill()
    for n in range(20):
        answer = requests.post(f"{url}/v1/slice/data/cube?access_token={n}", json={"sel": "1,2,3"})
        assert answer.json()["data"] == values[1, 2, 3]
    read_points()
    assert "hush" not in (tmp_path / "access.log").read_text()


def test_dask_computes_over_the_zarr_view_while_a_replica_is_killed(topology, values):
    url, [(first, first_url), (_, second_url)] = topology
    cube = dask.array.from_zarr(f"{url}/v1/zarr/data/cube")
    # The scheduler's own HTTP server would otherwise listen on every interface.
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        # nginx cannot repeat a request whose answer it has begun to pass on; dask can.
        sums = [(block.astype("i8") ** 2).sum(axis=0) for block in cube.blocks.ravel()]
        parts = client.compute(sums, retries=2)
        while answered(first_url, "zarr") < 2 or not any(part.done() for part in parts):
            wait([part for part in parts if not part.done()], return_when="FIRST_COMPLETED")
        before = answered(second_url, "zarr")
        first.kill()
        result = sum(client.gather(parts))
    assert answered(second_url, "zarr") > before
    np.testing.assert_array_equal(result, (values.astype("i8") ** 2).sum(axis=0))
