from django.apps import AppConfig


class ServerConfig(AppConfig):
    name = "runyard_server"

    def ready(self) -> None:
        from runyard_server.celery import app

        # Otherwise only the thread that imported it would send tasks to it.
        app.set_default()
