from allauth.account import views as allauth
from django.urls import path

from accounts.pages import entrance

urlpatterns = [
    path("", entrance.home, name="home"),
    path("sign-in", allauth.login, name="account_login"),
    path("sign-out", allauth.logout, name="account_logout"),
    path("sign-in/link/<str:credential>", entrance.sign_in_by_link, name="sign-in-link"),
]
