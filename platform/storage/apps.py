from django.apps import AppConfig
from django.urls import register_converter
from django.urls.converters import PathConverter


class FilePathConverter(PathConverter):
    regex = r"[\s\S]+"  # a file's name may hold a line break, at which Django's own stops


class StorageConfig(AppConfig):
    name = "storage"

    def ready(self) -> None:
        register_converter(FilePathConverter, "file_path")
        import storage.tasks  # noqa: F401  (a worker must know them before it starts)
