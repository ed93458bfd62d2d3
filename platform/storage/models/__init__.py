from storage.models.blobs import Blob, Snapshot, Upload, UploadState

__all__ = ["Blob", "Snapshot", "Upload", "UploadState"]
