- name: the ASGI example checks a body, links to what it made, and has docs that find their schema
  example: asgi
  interface: asgi
  calls:
    - {path: /, json: [{text: Welcome}]}
    - method: POST
      path: /notes
      headers: &json {Content-Type: application/json}
      body: '{"text": "milk"}'
      status: 201
      json: {text: milk}
      reply_headers: {location: "http://{host}{prefix}/notes/1"}
      logs: watchers of milk
    - {method: POST, path: /notes, headers: *json, body: "{}", status: 422}
    - {path: /docs, has: "{prefix}/openapi.json"}
    - {path: /openapi.json, has: "/notes/{number}"}

- name: pyproject.toml gives a handler its dependencies, and no dev group
  files:
    pyproject.toml: |
      [project]
      name = "report"
      version = "1"
      dependencies = ["tabulate<0.9", "not-to-be-had; sys_platform == 'win32'"]
      optional-dependencies = {more = ["cachetools"]}

      [dependency-groups]
      dev = ["cachetools"]
    main.py: &versions |
      import importlib.metadata

      def main(event, context):
          wanted = ("cachetools", "python-slugify", "tabulate", "text-unidecode")
          return {each.name: each.version for each in importlib.metadata.distributions() if each.name in wanted}
  says: [Installing the packages of pyproject.toml]
  calls:
    - {json: {tabulate: 0.8.10}}

- name: uv.lock is followed by markers and extras, through the operator's index
  files:
    pyproject.toml: &slugs |
      [project]
      name = "report"
      version = "1"
      dependencies = ["python-slugify"]
    uv.lock: |
      version = 1

      [[package]]
      name = "report"
      version = "1"
      source = { virtual = "." }
      dependencies = [{ name = "python-slugify", extra = ["tables"] }, { name = "cachetools", marker = "sys_platform == 'win32'" }]
      dev-dependencies = { dev = [{ name = "cachetools" }] }

      [[package]]
      name = "cachetools"
      version = "5.3.0"
      source = { registry = "https://index.invalid/simple" }

      [[package]]
      name = "python-slugify"
      version = "8.0.1"
      source = { registry = "https://index.invalid/simple" }
      optional-dependencies = { tables = [{ name = "tabulate", version = "0.8.10" }] }
      wheels = [{ url = "https://index.invalid/a.whl", hash = "sha256:70ca6ea68fe63ecc8fa4fcf00ae651fc8a5d02d93dcd12ae6d4fc7ca46c4d395" }]

      [[package]]
      name = "tabulate"
      version = "0.8.9"
      source = { registry = "https://index.invalid/simple" }

      [[package]]
      name = "tabulate"
      version = "0.8.10"
      source = { registry = "https://index.invalid/simple" }
    main.py: *versions
  calls:
    - {json: {python-slugify: 8.0.1, tabulate: 0.8.10}}

- name: a package that does not have its lock's hash is refused
  files:
    Pipfile: "[packages]\ntabulate = '*'\n"
    Pipfile.lock: '{"default": {"tabulate": {"version": "==0.8.10", "hashes": ["sha256:0000000000000000000000000000000000000000000000000000000000000000"]}}}'
    main.py: *versions
  fails: [DO NOT MATCH THE HASHES]

- name: poetry.lock is followed, without the dev group
  files:
    pyproject.toml: &poetry |
      [tool.poetry]
      package-mode = false

      [tool.poetry.dependencies]
      python = "^3.10"
      python-slugify = ">= 8.0, <= 8.0.1"
      tabulate = {version = "^0.8", python = "^3.8"}

      [tool.poetry.group.dev.dependencies]
      cachetools = "*"
    poetry.lock: |
      [[package]]
      name = "cachetools"
      version = "5.3.0"

      [[package]]
      name = "python-slugify"
      version = "8.0.1"
      files = [{file = "a.whl", hash = "sha256:70ca6ea68fe63ecc8fa4fcf00ae651fc8a5d02d93dcd12ae6d4fc7ca46c4d395"}]
      dependencies = {text-unidecode = ">=1.3", Unidecode = {version = ">=1.1.1", optional = true}}
      extras = {unidecode = ["Unidecode (>=1.1.1)"]}

      [[package]]
      name = "tabulate"
      version = "0.8.9"

      [[package]]
      name = "text-unidecode"
      version = "1.3"
    main.py: *versions
  calls:
    - {json: {python-slugify: 8.0.1, tabulate: 0.8.9, text-unidecode: "1.3"}}

- name: Poetry's tables need no lock
  files: {pyproject.toml: *poetry, main.py: *versions}
  calls:
    - {json: {python-slugify: 8.0.1, tabulate: 0.8.10, text-unidecode: "1.3"}}

- name: Pipfile.lock is followed, without the packages for development
  files:
    Pipfile: &pipfile "[packages]\ntabulate = '<0.9'\n[dev-packages]\ncachetools = '*'\n"
    Pipfile.lock: '{"default": {"tabulate": {"version": "==0.8.9"}}, "develop": {"cachetools": {"version": "==5.3.0"}}}'
    main.py: *versions
  calls:
    - {json: {tabulate: 0.8.9}}

- name: a Pipfile needs no lock
  files: {Pipfile: *pipfile, main.py: *versions}
  calls:
    - {json: {tabulate: 0.8.10}}

- name: gunicorn runs a Bottle app, with versions from requirements.txt and the rest from pyproject.toml
  files:
    Procfile: "web: gunicorn app:app\n"
    requirements.txt: "bottle==0.13.2\n"
    pyproject.toml: "[project]\nname = 'shop'\nversion = '1'\ndependencies = ['bottle', 'gunicorn']\n"
    app.py: |
      import bottle

      app = bottle.Bottle()
      app.get("/")(lambda: bottle.__version__)
  flags: --interface server
  calls:
    - {path: /, is: 0.13.2}

- name: gunicorn is in an extra, and the base packages' gevent is not there to be found
  files:
    Procfile: "web: gunicorn app:app\n"
    pyproject.toml: |
      [project]
      name = "shop"
      version = "1"
      optional-dependencies = {docs = ["sphinx"], serve = ["gunicorn"]}
    app.py: |
      from importlib.util import find_spec

      def app(environ, start_response):
          start_response("200 OK", [])
          return [" ".join(filter(find_spec, ["gevent", "sphinx", "gunicorn"])).encode()]
  calls:
    - {path: /, is: gunicorn}

- name: a Django project in a subfolder has the admin's styles, with DEBUG off and nothing collected
  files:
    requirements.txt: "Django>=5.2,<5.3\n"
    site/manage.py: |
      import os, sys
      from django.core.management import execute_from_command_line

      os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
      execute_from_command_line(sys.argv)
    site/shop/__init__.py: ""
    site/shop/settings.py: |
      import os

      SECRET_KEY = os.environ["KEY"]
      ALLOWED_HOSTS = ["*"]
      INSTALLED_APPS = [f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes", "sessions", "staticfiles")]
      MIDDLEWARE = ["django.contrib.sessions.middleware.SessionMiddleware", "django.contrib.auth.middleware.AuthenticationMiddleware"]
      TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
      ROOT_URLCONF = "shop.urls"
      WSGI_APPLICATION = "shop.wsgi.application"
      STATIC_URL = "/static/"
      STATIC_ROOT = "collected"
      STORAGES = {"staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"}}
    site/shop/urls.py: |
      from django.contrib import admin
      from django.urls import path

      urlpatterns = [path("admin/", admin.site.urls)]
    site/shop/wsgi.py: |
      import os
      from django.core.wsgi import get_wsgi_application

      os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
      application = get_wsgi_application()
  flags: --env KEY=k
  interface: wsgi
  says: ["collectstatic was left out: KeyError: 'KEY'"]
  calls:
    - {path: /admin/, follow: true, has: 'href="{prefix}/static/admin/css/base.css"'}
    - {path: /static/admin/css/base.css, has: "body {", reply_headers: {content-type: text/css}}
    - {path: /static/admin/no-such.css, status: 404}
