"""Where the other replicas' agents listen, for the one that launches work on them."""

from rest_framework.request import Request
from rest_framework.response import Response

from runs.agent_api.views import AgentView


class Peers(AgentView):
    def get(self, request: Request) -> Response:
        replicas = list(self.replica.attempt.replicas.all())
        others = (each for each in replicas if each.pk != self.replica.pk)
        return Response(
            {
                "awaited": [each.name for each in others if each.phase not in ("command", "upload")],
                "ports": [each.channel_port for each in replicas],
            }
        )
