"""The Job Store: what can I train?"""

from collections import Counter

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.access import has_role, user_of
from accounts.models import Project, Role
from accounts.pages.scope import in_project
from jobstore.models import CATEGORIES, Hardware, Tab, Template

PAGE_SIZE = 48


@require_safe
@in_project
def store(request: HttpRequest, project: Project) -> HttpResponse:
    user, search = user_of(request), _asked(request, "search")
    tab = next((each for each in Tab if each == request.GET.get("tab")), Tab.TRAIN)
    category = next((each for each in CATEGORIES[tab] if each == request.GET.get("category")), None)

    visible = Template.objects.visible_to(user)
    chosen = {name: _asked(request, name) for name in ("framework", "hardware", "publisher")}
    found = visible.search(search).narrowed(**chosen)
    places = list(found.values_list("tab", "category"))
    in_tab, in_category = Counter(each for each, _ in places), Counter(places)
    shown = found.filter(tab=tab, category=category) if category else found.filter(tab=tab)
    pages = Paginator(shown.defer("description").order_by("created_at", "slug"), PAGE_SIZE)
    page = pages.get_page(request.GET.get("page"))
    context = {
        "project": project,
        "section": "store",
        "search": search,
        "tab": tab,
        "category": category,
        "tabs": [(each, in_tab[each]) for each in Tab],
        "categories": [(each, in_category[tab, each]) for each in CATEGORIES[tab]],
        "count_in_tab": in_tab[tab],
        "page": page,
        "ids": ",".join(each.pk for each in page),
        "filters": [(name, value, _choices(visible, name)) for name, value in chosen.items()],
        "is_filtered": any(chosen.values()),
        "publish_command": f"runyard jobs publish NAME --category {category or CATEGORIES[tab][0]}",
        "may_launch": has_role(user, project, Role.MEMBER),
    }
    return render(request, "jobstore/store.html", context)


def _asked(request: HttpRequest, name: str) -> str:
    return request.GET.get(name, "")[:200].replace("\0", "").strip()


def _choices(templates: QuerySet[Template], field: str) -> list[tuple[str, str]]:
    if field == "hardware":
        return [(each.value, str(each.label)) for each in Hardware]
    return [
        (each, each) for each in sorted(templates.values_list(field, flat=True).distinct(), key=str.casefold)
    ]
