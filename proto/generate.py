"""Regenerates the Python modules from ringfence.proto: `make proto`."""

import subprocess
import sys
from pathlib import Path


def generate(out: Path) -> None:
    here = Path(__file__).parent
    plugin = Path(sys.executable).with_name("protoc-gen-mypy")
    outputs = [f"--{kind}_out={out}" for kind in ("python", "grpc_python", "mypy")]
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{here}", f"--plugin=protoc-gen-mypy={plugin}", *outputs]
    subprocess.run([*command, "ringfence.proto"], check=True)
    services = out / "ringfence_pb2_grpc.py"
    services.write_text(services.read_text().replace("\nimport ringfence_pb2", "\nfrom . import ringfence_pb2"))


if __name__ == "__main__":
    generate(Path(__file__).parent)
