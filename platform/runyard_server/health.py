from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from accounts.models import Organization


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        Organization.objects.exists()
    except DatabaseError:
        return JsonResponse({"ready": False, "cause": "The database does not answer."}, status=503)
    return JsonResponse({"ready": True})
