- name: a Flask app keeps its guard
  files:
    app.py: |
      import flask

      app = flask.Flask(__name__)
      app.before_request(lambda: None if "X-Key" in flask.request.headers else ("who?", 401))

      @app.route("/admin")
      def admin():
          return "secret"
  interface: wsgi
  calls:
    - {path: /admin, status: 401, lacks: secret}
    - {path: /admin, headers: {X-Key: k}, is: secret}

- name: a Flask app from a factory redirects within its blueprint, and knows where it is
  files:
    app.py: |
      import flask, people

      def create_app():
          app = flask.Flask(__name__)
          app.register_blueprint(people.routes, url_prefix="/api")
          return app

      app = create_app()
    people.py: |
      from flask import Blueprint, redirect, request, url_for

      routes = Blueprint("people", __name__)

      @routes.get("/people/<int:number>")
      def person(number):
          return {"number": number, "url": request.url, "has_client": bool(request.remote_addr)}

      @routes.get("/me")
      def me():
          return redirect(url_for(".person", number=7))
  interface: wsgi
  calls:
    - {path: /api/me, status: 302, reply_headers: {location: "{prefix}/api/people/7"}}
    - {path: /api/me, follow: true, json: {number: 7, url: "http://{host}{prefix}/api/people/7", has_client: true}}
    - {method: HEAD, path: /api/people/7, is: "", reply_headers: {content-type: application/json}}

- name: a Flask app with a main of its own is served as an app
  files:
    app.py: |
      from flask import Flask

      app = Flask(__name__)
      app.add_url_rule("/", "home", lambda: "home")

      def main():
          app.run(port=5000)

      if __name__ == "__main__":
          main()
  calls:
    - {path: /, is: home}

- name: the WSGI example takes a form
  example: wsgi
  interface: wsgi
  calls:
    - {path: /, has: 'action="{prefix}/sign"'}
    - {method: POST, path: /sign, headers: {Content-Type: application/x-www-form-urlencoded}, body: name=Ada, follow: true, has: <li>Ada</li>}
    - {method: POST, path: /sign, status: 400}

- name: a WSGI factory in a subfolder gets its arguments, and its app streams, is closed and answers HEAD
  flags: --interface wsgi --entrypoint site/web:make(7)
  files:
    site/web.py: |
      class Body:
          def __iter__(self):
              yield b""
              yield b"two "
              yield b"three"

          def close(self):
              print("the body was closed")

      def make(number):
          def app(environ, start_response):
              if environ["REQUEST_METHOD"] == "HEAD":
                  start_response("405 Method Not Allowed", [])
                  return []
              if environ["PATH_INFO"] == "/broken":
                  raise ValueError("on purpose")
              start_response("200 OK", [("X-Number", str(number))])(b"one ")
              return Body()
          return app
  calls:
    - {path: /, is: one two three, reply_headers: {x-number: "7"}, logs: the body was closed}
    - {method: HEAD, path: /, is: "", reply_headers: {x-number: "7"}}
    - {path: /broken, status: 500, logs: "ValueError: on purpose"}

- name: an app that brings its own Flask gets that one
  flags: --interface wsgi --entrypoint app:app
  files:
    app.py: "from flask import app\n"
    flask/__init__.py: |
      def app(environ, start_response):
          start_response("200 OK", [])
          return [b"bundled"]
  calls:
    - {is: bundled}

- name: a FastAPI app has its lifespan's state, its place, HEAD, streams and background tasks
  files:
    main.py: |
      import asyncio, contextlib
      from fastapi import BackgroundTasks, FastAPI, Request
      from fastapi.responses import StreamingResponse
      from fastapi.staticfiles import StaticFiles

      ticks = []

      async def tick():
          while True:
              await asyncio.sleep(0.001)
              ticks.append(None)
              if len(ticks) == 200:
                  print("the loop ran by itself")

      @contextlib.asynccontextmanager
      async def lifespan(app):
          ticking = asyncio.create_task(tick())
          yield {"word": "kept"}
          ticking.cancel()

      app = FastAPI(lifespan=lifespan)

      @app.get("/where/{name}")
      def where(name: str, request: Request):
          return [name, request.state.word, str(request.url_for("where", name="x")), request.scope["raw_path"].decode()]

      @app.post("/echo")
      async def echo(request: Request, later: BackgroundTasks):
          async def finish():
              await asyncio.sleep(0.1)
              print("finished later")

          later.add_task(finish)
          body = await request.body()
          return StreamingResponse(iter([body, b"." * 600_000, b"end"]))

      @app.get("/broken")
      def broken():
          raise ValueError("on purpose")

      app.mount("/", StaticFiles(directory="public"))
    public/a.txt: a file
  interface: asgi
  calls:
    - {path: /where/%C3%A9, json: [é, kept, "http://{host}{prefix}/where/x", "{prefix}/where/%C3%A9"], logs: the loop ran by itself}
    - {method: HEAD, path: /where/a, is: "", reply_headers: {content-type: application/json}}
    - {method: HEAD, path: /nowhere, status: 404}
    - {method: POST, path: /echo, body: hello, has: ...end, logs: finished later}
    - {path: /a.txt, is: a file}
    - {path: /broken, status: 500, logs: "ValueError: on purpose"}

- name: an ASGI app with no lifespan comes from a factory under src, and is asked with GET if it refuses HEAD
  flags: --interface asgi --entrypoint shop.web:make()
  files:
    src/shop/__init__.py: ""
    src/shop/web.py: |
      def make():
          async def app(scope, receive, send):
              assert scope["type"] == "http"
              if scope["path"].endswith("/silent"):
                  return
              note = b"a\nb" if scope["path"].endswith("/split") else scope["root_path"].encode()
              status = 200 if scope["method"] == "GET" else 405
              await send({"type": "http.response.start", "status": status, "headers": [(b"x-note", note)]})
              await send({"type": "http.response.body", "body": b"plain"})
              print("then came", (await receive())["type"], end="")
          return app
  calls:
    - {path: /, is: plain, logs: then came http.disconnect}
    - {method: HEAD, path: /, is: "", reply_headers: {x-note: "{prefix}"}}
    - {path: /silent, status: 500, logs: returned before it had completed its response}
    - {path: /split, status: 500, logs: the header x-note holds a line break}

- name: an app of one file may start a task as it is imported
  path: notes.py
  flags: --interface asgi --entrypoint notes:app
  files:
    notes.py: |
      import asyncio
      from fastapi import FastAPI

      app = FastAPI(root_path="/api")
      loading = asyncio.create_task(asyncio.sleep(0, "loaded"))

      @app.get("/word")
      async def word():
          return await loading
  calls:
    - {path: /word, json: loaded}

- name: a lifespan that fails is a load error with its line
  files:
    main.py: |
      import contextlib, fastapi

      @contextlib.asynccontextmanager
      async def lifespan(app):
          raise ConnectionError("no database")
          yield

      app = fastapi.FastAPI(lifespan=lifespan)
  fails: ["main.py, line 5: ConnectionError: no database"]

- name: an ASGI app is refused as WSGI
  flags: --interface wsgi --entrypoint main:app
  files: &asgi {main.py: "async def app(scope, receive, send): pass\n"}
  fails: [app is an ASGI app; deploy it with the interface asgi]

- name: an ASGI app is refused as a handler
  flags: --interface handler --entrypoint main.app
  files: *asgi
  fails: [app is an ASGI app; deploy it with the interface asgi]

- name: a WSGI app is refused as ASGI
  flags: --interface asgi --entrypoint main:app
  files: &wsgi {main.py: "import flask\napp = flask.Flask(__name__)\n"}
  fails: [app is a WSGI app; deploy it with the interface wsgi]

- name: a WSGI app is refused as a handler
  flags: --interface handler --entrypoint main.app
  files: *wsgi
  fails: [app is a WSGI app; deploy it with the interface wsgi]

- name: a WSGI app is refused as a Lambda handler
  flags: --interface lambda --entrypoint main.app
  files: *wsgi
  fails: [app is a WSGI app; deploy it with the interface wsgi]

- name: a handler is refused as WSGI
  flags: --interface wsgi --entrypoint main:main
  files: {main.py: "def main(event, context): return ''\n"}
  fails: [main is a handler; deploy it with the interface handler]

- name: a factory that is named without its brackets says how to name it
  flags: --interface wsgi --entrypoint main:create_app
  files: {main.py: "def create_app(): pass\n"}
  fails: [end the entrypoint with create_app()]

- name: a Lambda handler gets a function URL's event and context, and its results are followed
  files:
    lambda_function.py: |
      import json, logging

      logging.getLogger().setLevel(logging.INFO)

      def lambda_handler(event, context):
          logging.getLogger("shop").info("called at %s", event["rawPath"])
          match event["rawPath"]:
              case "/plain":
                  return "text"
              case "/body":
                  return [event["body"], event["isBase64Encoded"]]
              case "/bytes":
                  return {"statusCode": 200, "body": "aGk=", "isBase64Encoded": True, "multiValueHeaders": {"X-B": ["1", "2"]}}
              case "/broken":
                  raise ValueError("on purpose")
          seen = {
              "query": event.get("queryStringParameters"),
              "cookies": event.get("cookies"),
              "method": event["requestContext"]["http"]["method"],
              "old": "httpMethod" in event,
              "context": context.get_remaining_time_in_millis() > 0 and context.aws_request_id == event["requestContext"]["requestId"],
          }
          return {"statusCode": 403, "headers": {"X-A": "b"}, "body": json.dumps(seen)}
  interface: lambda
  calls:
    - path: "?a=1&a=2&b=c+d"
      headers: {Cookie: x=1; y=2}
      status: 403
      reply_headers: {x-a: b}
      json: {query: {a: "1,2", b: c d}, cookies: [x=1, y=2], method: GET, old: false, context: true}
    - {path: /plain, is: '"text"', reply_headers: {content-type: application/json}, logs: called at /plain}
    - {method: POST, path: /body, headers: {Content-Type: application/json}, body: "[1]", json: ["[1]", false]}
    - {method: POST, path: /body, headers: {Content-Type: image/png}, body: hi, json: [aGk=, true]}
    - {path: /bytes, is: hi, reply_headers: {x-b: "1"}}
    - {path: /broken, status: 502, logs: "ValueError: on purpose"}

- name: a handler sends no NaN, reads JSON with a BOM, and may return Lambda's result
  flags: --method GET,POST
  files:
    main.py: |
      def main(event, context):
          return {
              "nan": {"mean": float("nan")},
              "echo": {"got": event["body"]},
              "result": {"statusCode": 403, "headers": {"X-A": "b"}, "body": "no"},
              "data": {"statusCode": 403, "reason": "theirs"},
          }[event["raw_query"]]
  interface: handler
  calls:
    - {path: "?nan", status: 500, logs: holds NaN or Infinity}
    - {method: POST, path: "?echo", headers: {Content-Type: application/json}, body: "\uFEFF{\"a\": 1}", json: {got: {a: 1}}}
    - {path: "?result", status: 403, is: "no", reply_headers: {x-a: b}}
    - {path: "?data", json: {statusCode: 403, reason: theirs}, logs: returned a dict with a statusCode}

- name: a handler in Flask's style redirects under its prefix, sends no NaN, and may return Lambda's result
  files:
    main.py: |
      from flask import jsonify, redirect, request

      def main():
          match request.path:
              case "/door":
                  return "the door"
              case "/nan":
                  return jsonify(most=float("inf"))
              case "/word":
                  return {"word": "NaN"}
              case "/result":
                  return {"statusCode": 403, "body": "no"}
          return redirect(f"{request.script_root}/door")
  interface: handler
  calls:
    - {status: 302, reply_headers: {location: "{prefix}/door"}}
    - {follow: true, is: the door}
    - {path: /nan, status: 500, logs: holds NaN or Infinity}
    - {path: /word, json: {word: NaN}}
    - {path: /result, status: 403, is: "no"}

- name: a handler has its folder as its directory, and finds its scripts, its modules and the system's libraries
  executable: [bin/say.sh]
  files:
    main.py: |
      import ctypes.util, pathlib, subprocess, sys

      def main(event, context):
          def run(*command):
              return subprocess.check_output(command, text=True, cwd="/").strip()

          return [
              pathlib.Path("word.txt").read_text(),
              run(str(pathlib.Path(__file__).with_name("bin") / "say.sh")),
              run(sys.executable, "-c", "import helper, six; print(helper.WORD)"),
              run("python3", "-c", "import helper; print(helper.WORD)"),
              [ctypes.util.find_library(name) for name in ("c", "m", "z", "no-such")],
          ]
    word.txt: read
    helper.py: "WORD = 'imported'\n"
    bin/say.sh: "#!/bin/sh\necho said\n"
  calls:
    - {json: [read, said, imported, imported, [libc.so.6, libm.so.6, libz.so.1, null]]}

- name: multiprocessing works by every start method, from a function of one file
  path: main.py
  files:
    main.py: |
      import concurrent.futures, multiprocessing
      from multiprocessing.shared_memory import SharedMemory

      def cube(number):
          return number ** 3

      def fill(value, name):
          with value.get_lock():
              value.value += 1
          memory = SharedMemory(name)
          memory.buf[0] = 9
          memory.close()

      def main(event, context):
          way = multiprocessing.get_context(event["raw_query"])
          with way.Pool(2) as pool:
              cubes = pool.map_async(cube, [1, 2]).get(30)
          with concurrent.futures.ProcessPoolExecutor(1, mp_context=way) as pool:
              cubes.append(pool.submit(cube, 3).result(30))
          value, memory = way.Value("i", 4), SharedMemory(create=True, size=1)
          process = way.Process(target=fill, args=(value, memory.name))
          process.start()
          process.join()
          memory.unlink()
          return [*cubes, value.value, memory.buf[0]]
  calls:
    - {path: "?fork", json: [1, 8, 27, 5, 9]}
    - {path: "?spawn", json: [1, 8, 27, 5, 9]}
    - {path: "?forkserver", json: [1, 8, 27, 5, 9]}

- name: PYTHONPATH and PYTHONOPTIMIZE take effect, and the runtime's own folder is not on the path
  flags: --entrypoint start.main --env PYTHONPATH=vendor --env PYTHONOPTIMIZE=1
  files:
    start.py: |
      import importlib.util, os

      def main(event, context):
          os.chdir("/")
          import vendored
          return [vendored.WORD, __debug__, importlib.util.find_spec("probe")]
    vendor/vendored.py: "WORD = 'found'\n"
  calls:
    - {json: [found, false, null]}

- name: a Python server finds its modules and the base packages, not the host's, and its output is not held back
  files:
    Procfile: "web: PYTHONPATH=lib python serve.py\n"
    lib/words.py: "WORD = 'served'\n"
    serve.py: |
      import http.server, importlib.util, os, requests, words

      class Handler(http.server.BaseHTTPRequestHandler):
          def do_GET(self):
              print("printed at once")
              self.send_response(200)
              self.end_headers()
              self.wfile.write(f"{words.WORD} {importlib.util.find_spec('pip')}".encode())

      http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
  interface: server
  calls:
    - {is: served None, logs: printed at once}

- name: a pyproject.toml with only the settings of tools needs no index
  files:
    pyproject.toml: "\uFEFF[tool.ruff]\r\nline-length = 100\r\n"
    main.py: &plain "def main(event, context): return 'plain'\n"
  calls:
    - {is: plain}

- name: a project that is a package has its script, its generated files and its .pth file
  flags: --interface server --command shop-serve
  files:
    pyproject.toml: |
      [project]
      name = "shop"
      version = "3"
      scripts = {shop-serve = "shop:serve"}

      [dependency-groups]
      dev = ["not-to-be-had"]

      [build-system]
      requires = []
      build-backend = "backend"
      backend-path = ["."]
    backend.py: |
      import zipfile

      def build_wheel(folder, *args, **kwargs):
          name = "shop-3-py3-none-any.whl"
          with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
              wheel.write("src/shop/__init__.py", "shop/__init__.py")
              wheel.writestr("shop/made.py", "WORD = 'made'")
              wheel.writestr("shop.pth", "import os; os.environ['SHOP'] = 'hooked'")
              wheel.writestr("shop-3.dist-info/entry_points.txt", "[console_scripts]\nshop-serve = shop:serve\n")
              wheel.writestr("shop-3.dist-info/METADATA", "Metadata-Version: 2.1\nName: shop\nVersion: 3\n")
              wheel.writestr("shop-3.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
              wheel.writestr("shop-3.dist-info/RECORD", "")
          return name
    word.txt: beside
    src/shop/__init__.py: |
      import importlib.metadata, os, pathlib, wsgiref.simple_server
      from . import made

      def app(environ, start_response):
          start_response("200 OK", [])
          word = (pathlib.Path(__file__).parents[2] / "word.txt").read_text()
          return [f"{made.WORD} {os.environ['SHOP']} {importlib.metadata.version('shop')} {word}".encode()]

      def serve():
          wsgiref.simple_server.make_server("127.0.0.1", int(os.environ["PORT"]), app).serve_forever()
  calls:
    - {is: made hooked 3 beside}

- name: a uv.lock that lacks a dependency is refused
  files:
    pyproject.toml: &needs_six |
      [project]
      name = "shop"
      version = "1"
      dependencies = ["six>=1.17"]
    uv.lock: |
      version = 1

      [[package]]
      name = "shop"
      version = "1"
      source = { virtual = "." }
    main.py: *plain
  fails: ["uv.lock is out of date: the project needs six>=1.17, and the lock does not have it", uv lock]

- name: a poetry.lock with too old a version is refused
  files:
    pyproject.toml: *needs_six
    poetry.lock: "[[package]]\nname = 'six'\nversion = '1.16.0'\n"
    main.py: *plain
  fails: [poetry.lock is out of date, the lock has 1.16.0]

- name: a Pipfile.lock with too old a version is refused
  files:
    Pipfile: "[packages]\nsix = '>=1.17'\n"
    Pipfile.lock: '{"default": {"six": {"version": "==1.16.0"}}}'
    main.py: *plain
  fails: [Pipfile.lock is out of date, the lock has 1.16.0]

- name: a manifest that is not TOML is refused with its line
  files:
    Pipfile: "[packages]\nsix\n"
    main.py: *plain
  fails: [Pipfile is not valid TOML, line 2]
