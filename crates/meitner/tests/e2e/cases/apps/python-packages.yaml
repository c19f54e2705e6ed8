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
