#!/usr/bin/env bash
# Builds an example client from the .proto, in build/examples, and runs it. It stores one payment, from the source "example".
#   RINGFENCE_ADDRESS=127.0.0.1:50051 RINGFENCE_KEY=... docs/examples/switch.sh go|java
# For TLS, RINGFENCE_CA names a file. For mutual TLS, so do RINGFENCE_CERT and RINGFENCE_CERT_KEY.
set -euo pipefail
: "${RINGFENCE_ADDRESS:?set it to the gRPC address}" "${RINGFENCE_KEY:?set it to a key of the role switch}"
language=${1:-}
[[ $language == go || $language == java ]] || { echo "Usage: $0 go|java" >&2; exit 2; }
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$root/build/examples/$language
mkdir -p "$build"
cp -pR "$root/docs/examples/$language/." "$build"

if [[ $language == go ]]; then
  (
    cd "$build"
    GOBIN=$build/bin go install tool
    protoc=(protoc)
    command -v protoc >/dev/null || protoc=("$root/.venv/bin/python" -m grpc_tools.protoc) # from make test
    PATH=$build/bin:$PATH "${protoc[@]}" -I "$root/proto" --go_out=. --go-grpc_out=. ringfence.proto
    go build -o bin/switch .
  )
  exec "$build/bin/switch"
fi
mkdir -p "$build/src/main/proto"
cp -p "$root/proto/ringfence.proto" "$build/src/main/proto"
mvn -B -q -f "$build" compile dependency:copy-dependencies >&2
exec java --enable-native-access=ALL-UNNAMED --sun-misc-unsafe-memory-access=allow \
  -cp "$build/target/classes:$build/target/dependency/*" Switch
