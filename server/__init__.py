"""The faces: gRPC, the command line and the Python client."""
