from django.utils import timezone


def next_attempt(run):
    """Ends the live attempt of a run of one replica, and adds another."""
    run.attempts.update(ended_at=timezone.now())
    run.refresh_from_db()
    run.attempt += 1
    run.save(update_fields=["attempt"])
    attempt = run.attempts.create(number=run.attempt, running_at=timezone.now())
    attempt.replicas.create(role="worker", index=0, rank=0, cards=[])
