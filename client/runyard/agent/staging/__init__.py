"""Fills a replica's staged mounts, in a process that the job cannot reach.

The server gives an order for each. Its "stager" names a module of this package, which has

    stage(order: dict, target: runyard.agent.staging.target.Target) -> None

It leaves the whole content in `target.folder`, or raises SetupFailed, Refused or OSError with the cause.
The folder may hold the files of an earlier try, and nobody else fills it meanwhile.
"""
