"""Every code block of docs/recipes.md runs, and prints the `text` block that follows it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)
RECIPES = list(zip(BLOCKS[::2], BLOCKS[1::2], strict=True))
RUNNERS = {
    "python": [sys.executable, "-c"],
    "sh": ["sh", "-ec"],
    "js": ["node", "--input-type=module", "-e"],
}


@pytest.fixture(scope="module")
def url(serve):
    return serve("--demo")


@pytest.mark.parametrize(("source", "output"), RECIPES, ids=[code[0] for code, _ in RECIPES])
def test_recipe(url, binary, tmp_path, source, output):
    language, code = source
    (tmp_path / "hyperslab").symlink_to(binary)
    (tmp_path / "samples").symlink_to(Path(__file__).parents[2] / "samples")
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [*RUNNERS[language], code.replace("http://127.0.0.1:8080", url)]
    printed = subprocess.check_output(command, cwd=tmp_path, env={"PATH": path}, text=True)
    assert ("text", printed) == output
