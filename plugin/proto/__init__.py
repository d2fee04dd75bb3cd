"""The kubelet's and the runtime's gRPC APIs. `make generate` writes the messages from the .proto files."""
