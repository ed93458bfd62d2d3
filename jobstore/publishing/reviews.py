"""What an instance admin is shown of other tenants' jobs: what they asked to have listed, and no more."""

from django.db.models import QuerySet

from accounts.access import find, require_instance_admin
from accounts.models import User
from jobstore.models import Review
from jobstore.publishing.listing import Listing


def reviews_for(user: User) -> QuerySet[Review]:
    require_instance_admin(user)
    return Review.objects.select_related("template", "requested_by")


def find_review(user: User, review_id: str) -> Review:
    return find(reviews_for(user), "review", pk=review_id)


def listed_before(review: Review) -> Listing | None:
    """What was last approved, which is what an approval would replace."""
    template = review.template
    return Listing.of(template) if review.state == Review.State.PENDING and not template.audience_id else None
