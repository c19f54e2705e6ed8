import itertools

from django.http import JsonResponse

calls = itertools.count(1)


def index(request):
    return JsonResponse({"edition": "first", "call": next(calls)})
