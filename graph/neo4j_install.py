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

VERSION = "2026.08.1"
_OLDEST_JAVA = 25
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
_OR_REMOTE = "or set NEO4J_URI to use a Neo4j server that you already have"


@cache
def java() -> Path:
    named = (home := os.environ.get("JAVA_HOME")) and shutil.which("java", path=Path(home, "bin"))
    for program in filter(None, [named, shutil.which("java")]):
        banner = subprocess.run([program, "-version"], capture_output=True, text=True).stderr
        if (version := re.search(r'version "(\d+)', banner)) and int(version[1]) >= _OLDEST_JAVA:
            return Path(program).resolve()
    raise RingfenceError(f"Neo4j needs Java {_OLDEST_JAVA}, on the PATH or in JAVA_HOME. Install it, {_OR_REMOTE}")


def jars() -> Path:
    return fetched("org.neo4j", "neo4j", VERSION)


def fetched(group: str, artifact: str, version: str) -> Path:
    """A folder of its jars. The user's own Maven knows their mirror and certificates."""
    library = cache_dir() / f"{artifact}-{version}"
    library.parent.mkdir(parents=True, exist_ok=True)
    with locks.hold(library.with_name(f"{artifact}.lock")):
        if library.exists():
            return library
        if (maven := shutil.which("mvn")) is None:
            raise RingfenceError(f"Fetching {artifact} needs Maven. Install it, {_OR_REMOTE}")
        say(f"Fetching {artifact} {version} with Maven, once")
        with tempfile.TemporaryDirectory(dir=library.parent) as draft:
            shutil.copyfile(Path(__file__).with_name("fetching-pom.xml"), Path(draft, "pom.xml"))
            wanted = [f"-Dwanted.group={group}", f"-Dwanted.artifact={artifact}", f"-Dwanted.version={version}"]
            command = [maven, "-B", "-q", _COPY, *wanted, "-DincludeScope=runtime", "-DoutputDirectory=lib"]
            if (done := subprocess.run(command, cwd=draft, capture_output=True, text=True)).returncode:
                raise RingfenceError(f"Maven could not fetch {artifact}:\n{(done.stdout + done.stderr).strip()[:2000]}")
            Path(draft, "lib").rename(library)
    return library


if __name__ == "__main__":
    try:
        jars()
    except RingfenceError as error:
        sys.exit(str(error))
