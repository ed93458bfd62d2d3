from storage.models.blobs import Blob, Snapshot, Upload, UploadState
from storage.models.datasets import Dataset, DatasetDraft, DatasetVersion, Origin, OriginKind
from storage.models.releases import Model, ModelVersion
from storage.models.trees import Tree, TreeFile, TreeFolder

__all__ = [
    "Blob",
    "Dataset",
    "DatasetDraft",
    "DatasetVersion",
    "Model",
    "ModelVersion",
    "Origin",
    "OriginKind",
    "Snapshot",
    "Tree",
    "TreeFile",
    "TreeFolder",
    "Upload",
    "UploadState",
]
