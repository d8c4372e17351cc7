"""The console and the REST API. They run in a process of their own, and reach the service through gRPC."""
