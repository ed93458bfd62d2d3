"""The Job Store: what can I train?"""

from collections import Counter

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.access import has_role, user_of
from accounts.models import Project, Role
from accounts.pages.scope import in_project
from jobstore.models import CATEGORIES, Tab, Template

PAGE_SIZE = 48


@require_safe
@in_project
def store(request: HttpRequest, project: Project) -> HttpResponse:
    user, search = user_of(request), request.GET.get("search", "")[:200].strip()
    tab = next((each for each in Tab if each == request.GET.get("tab")), Tab.TRAIN)
    category = next((each for each in CATEGORIES[tab] if each == request.GET.get("category")), None)

    found = Template.objects.visible_to(user).search(search)
    places = list(found.values_list("tab", "category"))
    in_tab, in_category = Counter(each for each, _ in places), Counter(places)
    shown = found.filter(tab=tab, category=category) if category else found.filter(tab=tab)
    pages = Paginator(shown.defer("description").order_by("created_at", "slug"), PAGE_SIZE)
    context = {
        "project": project,
        "section": "store",
        "search": search,
        "tab": tab,
        "category": category,
        "tabs": [(each, in_tab[each]) for each in Tab],
        "categories": [(each, in_category[tab, each]) for each in CATEGORIES[tab]],
        "count_in_tab": in_tab[tab],
        "page": pages.get_page(request.GET.get("page")),
        "may_launch": has_role(user, project, Role.MEMBER),
    }
    return render(request, "jobstore/store.html", context)
