from django.db import transaction
from django.http import HttpRequest, JsonResponse
from django.urls import path

from guestbook.models import Entry


def entries(request: HttpRequest) -> JsonResponse:
    """POST text=... signs the book, and GET reads its last 100 entries."""
    if request.method == "POST":
        with transaction.atomic():
            entry = Entry.objects.create(
                number=Entry.objects.count() + 1, text=request.POST.get("text", "")[:1000]
            )
        return JsonResponse({"number": entry.number}, status=201)
    return JsonResponse({"entries": list(Entry.objects.order_by("-number").values()[:100])})


urlpatterns = [path("", entries)]
