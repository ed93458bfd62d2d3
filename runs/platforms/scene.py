from runs.frameworks.scene import Scene, Setup

__all__ = ["Scene", "Setup"]
