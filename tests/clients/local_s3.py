"""Server processes on loopback, and an S3 server (moto) among them."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import boto3
import requests
from botocore.config import Config


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(command, port, env):
    """Run a server with only the variables in `env`, and yield it once it listens on `port`."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command], env=env, **quiet) as process:
        try:
            deadline = time.monotonic() + 60
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None and time.monotonic() < deadline, command
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


class S3:
    def __init__(self, url):
        self.url = url
        iam = self.client("iam")
        iam.create_user(UserName="reader")
        reading = {"Effect": "Allow", "Action": ["s3:Get*", "s3:Head*", "s3:List*"]}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [reading | {"Resource": "*"}]})
        iam.put_user_policy(UserName="reader", PolicyName="read", PolicyDocument=policy)
        key = iam.create_access_key(UserName="reader")["AccessKey"]
        # With an endpoint and static credentials, a client asks no other address for anything.
        self.variables = {
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": key["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"],
        }

    def client(self, service):
        return boto3.client(
            service,
            endpoint_url=self.url,
            region_name="us-east-1",
            aws_access_key_id="setup",
            aws_secret_access_key="setup",
            config=Config(proxies={}, defaults_mode="legacy"),
        )

    def upload(self, bucket, root, folders, acl="private"):
        """Make a bucket of these folders below `root`."""
        s3 = self.client("s3")
        s3.create_bucket(Bucket=bucket, ACL=acl)
        for path in (path for folder in folders for path in (root / folder).rglob("*")):
            if path.is_file():
                key = str(path.relative_to(root))
                s3.put_object(Bucket=bucket, Key=key, Body=path.read_bytes(), ACL=acl)

    def check_signatures(self):
        """From now on, a request must be signed with the key in `variables`."""
        requests.post(f"{self.url}/moto-api/reset-auth", data=b"0").raise_for_status()


@contextmanager
def s3_server():
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", port]
    with running(command, port, {"AWS_EC2_METADATA_DISABLED": "true"}):
        yield S3(f"http://127.0.0.1:{port}")
