from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import find, find_project, require_role
from accounts.actions.invitations import accept_invitation, invite, pending_invitations, revoke_invitation
from accounts.api.base import PROJECT_HELP, PROJECT_PARAMETER, ApiView
from accounts.api.members import GrantSerializer, MemberSerializer
from accounts.models import Invitation, Role


class InvitationSerializer(GrantSerializer):
    """A role on offer to one address."""

    email = serializers.EmailField()
    expires_at = serializers.DateTimeField()


class IssuedInvitationSerializer(InvitationSerializer):
    invite_url = serializers.URLField(help_text="Shown only now.")


class NewInvitationSerializer(serializers.Serializer):
    project = serializers.CharField(required=False, help_text=PROJECT_HELP)
    scope = serializers.ChoiceField(
        ["project", "organization"], default="project", help_text="The project, or its whole organization."
    )
    email = serializers.EmailField(max_length=254)
    role = serializers.ChoiceField(Role.choices, default=Role.MEMBER.value)


class AcceptanceSerializer(serializers.Serializer):
    invite_url = serializers.CharField()
    name = serializers.CharField(max_length=100, required=False, allow_blank=True)
    password = serializers.CharField(required=False, trim_whitespace=False, help_text="For a new account.")


class InvitationsView(ApiView):
    serializer_class = InvitationSerializer

    @extend_schema(
        summary="List pending invitations",
        parameters=[PROJECT_PARAMETER],
        responses=InvitationSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        return self.listing(pending_invitations(self.queried_project(), actor=self.user))

    @extend_schema(
        summary="Make an invitation link",
        request=NewInvitationSerializer,
        responses={201: IssuedInvitationSerializer},
    )
    def post(self, request: Request) -> Response:
        project = find_project(self.user, self.named("project"))
        scope = project.organization if self.named("scope") == "organization" else project
        require_role(self.user, scope, Role.ADMIN)
        body = self.body(NewInvitationSerializer)
        invitation, link = invite(scope, body["email"], Role(body["role"]), actor=self.user)
        return Response({**InvitationSerializer(invitation).data, "invite_url": link}, status=201)


class InvitationView(ApiView):
    @extend_schema(summary="Revoke an invitation", responses={204: None})
    def delete(self, request: Request, invitation_id: str) -> Response:
        invitation = find(Invitation.objects.visible_to(self.user), "invitation", pk=invitation_id)
        revoke_invitation(invitation, actor=self.user)
        return Response(status=204)


class AcceptanceView(ApiView):
    """A new person sends a password and no token. Someone with an account sends their token."""

    permission_classes = [AllowAny]
    serializer_class = MemberSerializer

    @extend_schema(
        summary="Accept an invitation", request=AcceptanceSerializer, responses={201: MemberSerializer}
    )
    def post(self, request: Request) -> Response:
        body = self.body(AcceptanceSerializer)
        credential = body.pop("invite_url").rpartition("/")[2]
        actor = self.user if request.user.is_authenticated else None
        return self.reply(accept_invitation(credential, actor=actor, **body), 201)
