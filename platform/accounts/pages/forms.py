from django.forms import BaseForm

from accounts.errors import Refused


def show_problems(form: BaseForm, refused: Refused) -> None:
    """Puts each problem beside its field of a bound form, or above the form if it has no such field."""
    for problem in refused.problems:
        if problem.field in form.fields:
            form.add_error(problem.field, " ".join(filter(None, (problem.message, problem.cure))))
        else:
            form.add_error(None, str(problem))
