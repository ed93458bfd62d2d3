from django.urls import path

from accounts.api import invitations, me, members, organizations, projects, secrets, tokens

urlpatterns = [
    path("me", me.MeView.as_view(), name="api-me"),
    path("me/password", me.PasswordView.as_view(), name="api-password"),
    path("organizations", organizations.OrganizationsView.as_view(), name="api-organizations"),
    path(
        "organizations/<str:organization_id>/invitation",
        organizations.FirstAdminView.as_view(),
        name="api-first-admin",
    ),
    path("projects", projects.ProjectsView.as_view(), name="api-projects"),
    path("members", members.MembersView.as_view(), name="api-members"),
    path("members/<str:member_id>", members.MemberView.as_view(), name="api-member"),
    path("invitations", invitations.InvitationsView.as_view(), name="api-invitations"),
    path("invitations/accept", invitations.AcceptanceView.as_view(), name="api-invitation-accept"),
    path("invitations/<str:invitation_id>", invitations.InvitationView.as_view(), name="api-invitation"),
    path("tokens", tokens.TokensView.as_view(), name="api-tokens"),
    path("tokens/<str:token_id>", tokens.TokenView.as_view(), name="api-token"),
    path("secrets", secrets.SecretsView.as_view(), name="api-secrets"),
    path("secrets/<str:name>", secrets.SecretView.as_view(), name="api-secret"),
]
