- name: an MCP server answers a call to its tool at any host, but not from another site's page
  files:
    requirements.txt: "mcp<2\n"
    main.py: |
      from mcp.server.fastmcp import FastMCP

      server = FastMCP("sums", stateless_http=True, json_response=True)

      @server.tool()
      def add(first: int, second: int) -> int:
          return first + second

      app = server.streamable_http_app()
  interface: asgi
  calls:
    - method: POST
      path: /mcp
      headers: {Host: sums.example, Content-Type: application/json, Accept: "application/json, text/event-stream"}
      body: '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "add", "arguments": {"first": 40, "second": 2}}}'
      has: '"text":"42"'
    - {method: POST, path: /mcp, headers: {Content-Type: application/json, Origin: "http://other.example"}, body: "{}", status: 403}

- name: an MCP server keeps to the hosts that it names
  files:
    requirements.txt: "mcp>=2,<3\n"
    main.py: |
      from mcp.server.mcpserver import MCPServer
      from mcp.server.transport_security import TransportSecuritySettings

      hosts = TransportSecuritySettings(allowed_hosts=["sums.example"])
      app = MCPServer("sums").streamable_http_app(transport_security=hosts)
  interface: asgi
  calls:
    - {method: POST, path: /mcp, headers: {Host: other.example, Content-Type: application/json}, body: "{}", status: 421}

- name: Django under ASGI links to its collected files by their hashed names, and serves them
  flags: --interface asgi --entrypoint shop.asgi:application
  files:
    requirements.txt: "Django>=5.2,<5.3\n"
    manage.py: |
      import os, sys
      from django.core.management import execute_from_command_line

      os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
      execute_from_command_line(sys.argv)
    assets/a.css: "a {}"
    shop/__init__.py: ""
    shop/settings.py: |
      SECRET_KEY = "k"
      ALLOWED_HOSTS = ["*"]
      INSTALLED_APPS = ["django.contrib.staticfiles"]
      ROOT_URLCONF = "shop.urls"
      STATIC_URL = "static/"
      STATIC_ROOT = "collected"
      STATICFILES_DIRS = ["assets"]
      STORAGES = {"staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"}}
    shop/urls.py: |
      from django.shortcuts import redirect
      from django.templatetags.static import static
      from django.urls import path

      urlpatterns = [path("style", lambda request: redirect(static("a.css")))]
    shop/asgi.py: |
      import os
      from django.core.asgi import get_asgi_application

      os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
      application = get_asgi_application()
  says: [1 static file copied]
  calls:
    - {path: /style, status: 302, reply_headers: {location: "{prefix}/static/a.3d1a83e550d5.css"}}
    - {path: /style, follow: true, is: "a {}"}

- name: a FastAPI from before Starlette took the prefix off routes by its path, on uvloop
  files:
    requirements.txt: "fastapi==0.103.2\nuvloop\n"
    main.py: |
      import asyncio
      from fastapi import FastAPI, Request

      app = FastAPI()

      @app.get("/where")
      async def where(request: Request):
          return [str(request.url_for("where")), type(asyncio.get_running_loop()).__module__]
  calls:
    - {path: /where, json: ["http://{host}{prefix}/where", uvloop]}
    - {method: HEAD, path: /where}

- name: a Quart app starts, and links under its prefix
  files:
    requirements.txt: "quart\n"
    app.py: |
      from quart import Quart, url_for

      app = Quart(__name__)

      @app.before_serving
      async def start():
          app.config["WORD"] = "started"

      @app.get("/where")
      async def where():
          return f"{app.config['WORD']} {url_for('where')}"
  interface: asgi
  calls:
    - {path: /where, is: "started {prefix}/where"}

- name: a Litestar app routes under its prefix
  files:
    requirements.txt: "litestar\n"
    app.py: |
      from litestar import Litestar, get

      @get("/items/{number:int}")
      async def item(number: int) -> dict[str, int]:
          return {"number": number}

      app = Litestar([item])
  interface: asgi
  calls:
    - {path: /items/3, json: {number: 3}}
    - {method: HEAD, path: /items/3}

- name: a Falcon app routes under its prefix
  flags: --interface asgi --entrypoint app:app
  files:
    requirements.txt: "falcon\n"
    app.py: |
      import falcon.asgi

      class Where:
          async def on_get(self, request, response):
              response.text = request.root_path

      app = falcon.asgi.App()
      app.add_route("/where", Where())
  calls:
    - {path: /where, is: "{prefix}"}

- name: a Bottle app reads a form, and links under its prefix
  files:
    requirements.txt: "bottle\n"
    app.py: |
      from bottle import Bottle, request

      app = Bottle()

      @app.post("/sign", name="sign")
      def sign():
          return f"{request.forms.name} {app.get_url('sign')}"
  interface: wsgi
  calls:
    - {method: POST, path: /sign, headers: {Content-Type: application/x-www-form-urlencoded}, body: name=Ada, is: "Ada {prefix}/sign"}

- name: uvicorn runs from a Procfile with only the base packages
  flags: --interface server
  files:
    Procfile: "web: uvicorn main:app --port $PORT\n"
    main.py: |
      import fastapi

      app = fastapi.FastAPI()
      app.get("/")(lambda: "served")
  calls:
    - {path: /, json: served}

- name: Streamlit serves its page
  files:
    requirements.txt: "streamlit\n"
    Procfile: "web: streamlit run app.py\n"
    app.py: "import streamlit\nstreamlit.write('hello')\n"
  interface: server
  calls:
    - {path: /, has: <title>Streamlit</title>}

- name: a handler has pandas
  files:
    requirements.txt: "pandas\n"
    main.py: |
      import pandas

      def main(event, context):
          return {"total": int(pandas.Series([1, 2, 3]).sum())}
  calls:
    - {json: {total: 6}}

- name: a project that uv began has its dependency, on a Python that it allows
  files:
    pyproject.toml: |
      [project]
      name = "slugs"
      version = "0.1.0"
      requires-python = ">=3.10"
      dependencies = ["python-slugify"]
    main.py: |
      from slugify import slugify

      def main(event, context):
          return slugify("Two Words")
  calls:
    - {is: two-words}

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
    main.py: &versions |
      import importlib.metadata

      def main(event, context):
          wanted = ("cachetools", "python-slugify", "tabulate", "text-unidecode")
          return {each.name: each.version for each in importlib.metadata.distributions() if each.name in wanted}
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
