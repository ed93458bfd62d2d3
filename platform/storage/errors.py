from accounts.errors import Refused


class StoreUnavailable(Refused):
    """The fault is not the caller's, who should try again."""

    status = 503
    code = "unavailable"


class UploadGone(Exception):
    """S3 knows no such multipart upload: it was completed or aborted."""
