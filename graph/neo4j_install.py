"""Finds Java, and fetches Neo4j Community once for each user. Neo4j is GPL: it is run, never shipped."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from ..core import locks
from ..core.errors import RingfenceError
from ..core.home import cache_dir
from ..core.progress import say

VERSION = "5.26.30"
_JAVA_VERSIONS = ("17", "21")
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_OR_REMOTE = "or set NEO4J_URI to use a Neo4j server that you already have"


@cache
def java() -> Path:
    homes = [Path(sys.prefix, "lib", "jvm"), *map(Path, filter(None, [os.environ.get("JAVA_HOME")]))]
    for program in filter(None, [*(shutil.which("java", path=home / "bin") for home in homes), shutil.which("java")]):
        banner = subprocess.run([program, "-version"], capture_output=True, text=True).stderr
        if (version := re.search(r'version "(\d+)', banner)) and version[1] in _JAVA_VERSIONS:
            return Path(program).resolve()
    raise RingfenceError(
        f"Neo4j needs Java 17 or 21. Install one (apt install openjdk-17-jre-headless; brew install openjdk@21), "
        f"{_OR_REMOTE}"
    )


def jars() -> Path:
    library = cache_dir() / f"neo4j-{VERSION}"
    library.parent.mkdir(parents=True, exist_ok=True)
    with locks.hold(library.with_name("neo4j.lock")):
        if not library.exists():
            _fetch(library)
    return library


def _fetch(library: Path) -> None:
    # The user's own Maven comes first, on its own Java: they know the user's mirror and certificates.
    maven, environment = shutil.which("mvn"), None
    if maven is None:
        maven = shutil.which("mvn", path=Path(sys.prefix, "bin"))
        environment = os.environ | {"JAVA_HOME": str(java().parents[1])}
    if maven is None:
        raise RingfenceError(
            f"Fetching Neo4j needs Maven. Install it (apt install maven; brew install maven), {_OR_REMOTE}"
        )
    say(f"Fetching Neo4j {VERSION} with Maven, once (about 125 MB)")
    with tempfile.TemporaryDirectory(dir=library.parent) as draft:
        Path(draft, "pom.xml").write_bytes(Path(__file__).with_name("neo4j-pom.xml").read_bytes())
        options = [f"-Dneo4j.version={VERSION}", "-DincludeScope=runtime", "-DoutputDirectory=lib"]
        done = subprocess.run(
            [maven, "-B", "-q", _COPY, *options], cwd=draft, env=environment, capture_output=True, text=True
        )
        if done.returncode:
            raise RingfenceError(f"Maven could not fetch Neo4j:\n{(done.stdout + done.stderr).strip()[:2000]}")
        Path(draft, "lib").rename(library)


if __name__ == "__main__":
    try:
        jars()
    except RingfenceError as error:
        sys.exit(str(error))
