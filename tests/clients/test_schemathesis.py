"""Generated requests get no 5xx, and only answers that the OpenAPI document describes."""

import subprocess
import sys

import pytest
import requests

# Left out: that whatever fits the schema is accepted, since `sel` and `at` are languages.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
    "unsupported_method",
]
# A generated path hardly ever names a node, so most runs are given one.
PATHS = [None, "demo/climate.zarr/elevation", "demo/cells.zarr/X", "demo/climate.zarr"]


@pytest.mark.parametrize("path", PATHS)
def test_answers_match_the_document(serve, tmp_path, path):
    url = serve("--demo")
    (tmp_path / "schemathesis.toml").write_text(f'parameters.path = "{path}"' if path else "")
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json"]
    command += ["--url", url, "--checks", ",".join(CHECKS), "--seed", "1", "--max-examples", "25"]
    command += ["--phases", "fuzzing" if path else "examples,coverage,fuzzing", "--no-shrink"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env={})
    assert run.returncode == 0 and "Test cases" in run.stdout, run.stdout + run.stderr
    if path:
        assert 'route="nodes",status="404"' not in requests.get(f"{url}/metrics").text
