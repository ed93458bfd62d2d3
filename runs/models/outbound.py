"""Where the server may send requests on a member's word."""

from django.db import models

from accounts.models import Record, User


class AllowedRange(Record):
    network = models.CharField(max_length=43, unique=True)  # such as 10.2.0.0/16
    note = models.CharField(max_length=200, blank=True)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
