from jobstore.spec import JobSpec


def from_image_folder(spec: JobSpec, command: str) -> str:
    """A job whose code is all in its image starts in the image's own working directory."""
    return f'cd "${{RUNYARD_IMAGE_DIR:-.}}"; {command}' if spec.image and spec.code is None else command
