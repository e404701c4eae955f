"""A real S3 server gives the same answers as the folder that was copied to it."""

import io
import json

import numpy as np
import pytest
import requests
from local_s3 import s3_server

GROUPS = ["zarr3", "zarr2", "rectilinear", "sharding", "edges"]


@pytest.fixture(scope="module")
def cases(corpus):
    """Of each group, the arrays with the fewest objects, since each takes moto some time."""
    cases = json.loads((corpus / "cases.json").read_bytes())
    cases.sort(key=lambda case: len(list((corpus / "data" / case["path"]).rglob("*"))))

    def is_numeric(case):
        values = np.load(corpus / case["expected"])
        return values.dtype.kind in "iuf" and values.size > 1

    return [
        case
        for group in GROUPS
        for case in [case for case in cases if case["group"] == group and is_numeric(case)][:4]
    ]


def assert_same_slices(url, corpus, cases):
    for case in cases:
        expected = np.load(corpus / case["expected"])
        for sel, index in [("-1", -1), ("...,1::3", np.s_[..., 1::3]), ("...", ...)]:
            query = {"sel": sel, "format": "npy", "decode": "false"}
            answer = requests.get(f"{url}/v1/slice/data/{case['path']}", query)
            assert answer.status_code == 200, answer.text
            values = np.load(io.BytesIO(answer.content))
            np.testing.assert_array_equal(values, expected[index], case["path"], strict=True)


def test_signed_requests_read_a_private_bucket(serve, corpus, cases):
    with s3_server() as s3:
        s3.upload("data", corpus / "data", [case["path"] for case in cases])
        stranger = serve("--anonymous", "s3://data", env=s3.variables)
        assert_denied(stranger, cases[0])
        s3.check_signatures()
        assert_same_slices(serve("s3://data", env=s3.variables), corpus, cases)
        forger = serve("s3://data", env=s3.variables | {"AWS_SECRET_ACCESS_KEY": "wrong"})
        assert_denied(forger, cases[0])


def assert_denied(url, case):
    answer = requests.get(f"{url}/v1/slice/data/{case['path']}")
    assert answer.status_code == 502 and "denied access" in answer.json()["detail"]


def test_a_public_bucket_is_read_and_listed_anonymously(serve, corpus, cases):
    cases = cases[::2]
    with s3_server() as s3:
        s3.upload("data", corpus / "data", [case["path"] for case in cases], acl="public-read")
        url = serve("--anonymous", "s3://data", "s3://missing", env={"AWS_ENDPOINT_URL": s3.url})
        assert_same_slices(url, corpus, cases)

        def arrays(path, cursor=None):
            page = requests.get(f"{url}/v1/nodes/{path}", {"limit": 2, "cursor": cursor}).json()
            for child in page["children"]:
                below = f"{path}/{child['name']}"
                yield from [below] if child["kind"] == "array" else arrays(below)
            if page["next"]:
                yield from arrays(path, page["next"])

        assert sorted(arrays("data")) == sorted(f"data/{case['path']}" for case in cases)
        missing = requests.get(f"{url}/v1/nodes/missing")
        assert missing.status_code == 502 and "bucket does not exist" in missing.text
