- name: an MCP server answers a call to its tool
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
      headers: {Content-Type: application/json, Accept: "application/json, text/event-stream"}
      body: '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "add", "arguments": {"first": 40, "second": 2}}}'
      has: '"text":"42"'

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
