"""The way into a replica, for the server and for its peers. docs/exec.md describes the protocol."""
