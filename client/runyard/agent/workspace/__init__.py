"""The file service of workspaces. The server, a keeper pod and the CLI all speak it."""
