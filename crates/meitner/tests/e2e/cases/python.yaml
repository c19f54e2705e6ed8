- name: an empty entrypoint is main in main.py, which finds its siblings and data files but not pip
  entrypoint: ""
  files:
    main.py: |
      import importlib.util, pathlib
      from helpers import shout

      def main():
          text = pathlib.Path(__file__).with_name("data.txt").read_text()
          return f"{shout(text)} {importlib.util.find_spec('pip')}"
    helpers.py: "shout = str.upper\n"
    data.txt: hello
  calls:
    - {is: HELLO None}
    - {method: PATCH, path: /static/a, is: HELLO None}

- name: an entrypoint without a dot is in main.py, and a bundled package wins over a base one
  entrypoint: run
  files:
    main.py: "\uFEFFimport requests\r\n\r\nasync def run(event):\r\n    return requests.origin\r\n"
    requests/__init__.py: "origin = 'bundled'\n"
  calls:
    - {is: bundled}

- name: a dotted entrypoint is a module in a package, with relative imports
  entrypoint: api.users.run
  files:
    api/__init__.py: ""
    api/names.py: "FIRST = 'Ada'\n"
    api/users.py: |
      from flask import request
      from .names import FIRST

      def run():
          return f"{FIRST} {request.args['last']}", 201
    README.md: ""
  calls:
    - {path: "/?last=Lovelace", status: 201, is: Ada Lovelace}

- name: plain text still meets Flask's hooks, and its router still answers
  entrypoint: ""
  files:
    main.py: |
      from flask import after_this_request, request, url_for

      def main():
          if "hook" in request.args:
              after_this_request(lambda response: (response.headers.set("X-Hooked", "yes"), response)[1])
          link = url_for("function", path="c d").removeprefix(request.script_root)
          return f"{request.endpoint} {request.view_args} {link}"
  calls:
    - {is: "function {} /c%20d", reply_headers: {content-type: text/html; charset=utf-8}}
    - {path: "/a/b?hook", is: "function {'path': 'a/b'} /c%20d", reply_headers: {x-hooked: "yes"}}

- name: a project's folder may be called as its package is
  entrypoint: shop.app.main
  files:
    shop/README.md: ""
    shop/shop/__init__.py: ""
    shop/shop/app.py: "def main(event): return __name__\n"
  calls:
    - {is: shop.app}

- name: an error in an imported file is reported with that file and line
  files:
    main.py: "import lib.broken\n"
    lib/broken.py: "x = 1\ny = missing\n"
  fails: ["lib/broken.py, line 2", NameError]

- name: an entrypoint whose file is missing says so
  entrypoint: app.main
  files: {main.py: "def main(): return ''\n"}
  fails: [app.py, no such file]

- name: requirements with a BOM and CRLF are built, C code and editable ones too, and get bytecode
  files:
    requirements.txt: "\uFEFF-e vendor/answer\r\n"
    main.py: |
      import os, answer, helpers

      def main(event):
          return f"{answer.value} {os.path.exists(helpers.__cached__)}"
    helpers.py: ""
    never_imported.py: "print 'Python 2'\n"
    vendor/answer/answer.c: |
      #include <Python.h>
      static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "answer"};
      PyMODINIT_FUNC PyInit_answer(void) {
        PyObject *module = PyModule_Create(&definition);
        PyModule_AddIntConstant(module, "value", 42);
        return module;
      }
    # With a backend of its own, it needs no index.
    vendor/answer/pyproject.toml: &project |
      [build-system]
      requires = []
      build-backend = "backend"
      backend-path = ["."]
    vendor/answer/backend.py: &backend |
      import glob, subprocess, sysconfig, zipfile

      def build_wheel(folder, *args, **kwargs):
          if glob.glob("answer.c"):
              subprocess.check_call(["cc", "-shared", "-fPIC", "-I", sysconfig.get_path("include"), "-o", "answer.so", "answer.c"])
          name = "answer-1-py3-none-any.whl"
          with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
              for file in glob.glob("answer.*") + glob.glob("lib1/*.py") + glob.glob("main.py"):
                  wheel.write(file)
              wheel.writestr("answer-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: answer\nVersion: 1\n")
              wheel.writestr("answer-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
              wheel.writestr("answer-1.dist-info/RECORD", "")
          return name
  calls:
    - {is: 42 True}

- name: a build.sh written for Fission works, with requirements in UTF-16 as PowerShell saves them
  buildcmd: ./build.sh
  executable: [build.sh]
  files:
    build.sh: |
      #!/bin/sh
      python -c 'open("requirements.txt", "w", encoding="utf-16").write("./vendor/answer\r\n")'
      pip --version && python3 -m pip --version || exit
      pip3 install -r ${SRC_PKG}/requirements.txt -t ${SRC_PKG} && cp -r ${SRC_PKG} ${DEPLOY_PKG}
    main.py: |
      import answer

      def main():
          # These flags mean bytecode that is matched by hash, and so is still valid after unpacking.
          with open(answer.__cached__, "rb") as bytecode:
              return f"{answer.value} {bytecode.read()[4]}"
    vendor/answer/answer.py: "value = 42\n"
    vendor/answer/pyproject.toml: *project
    vendor/answer/backend.py: *backend
  calls:
    - {is: 42 3}

- name: a requirement is installed though its folder has its package's name, and replaces no file of the archive
  files:
    requirements.txt: "./lib1\n"
    main.py: "import lib1\ndef main(event): return str(lib1.value)\n"
    lib1/lib1/__init__.py: "value = 42\n"
    lib1/main.py: "raise SystemExit\n"
    lib1/pyproject.toml: *project
    lib1/backend.py: *backend
  calls:
    - {is: "42"}

- name: a requirement that cannot be installed fails the build with pip's words
  files:
    requirements.txt: "--no-index\nnot-to-be-had==1.0\n"
    main.py: "def main(): return ''\n"
  fails: [No matching distribution found for not-to-be-had]

- name: lint places syntax errors, and runs nothing
  files:
    main.py: "\uFEFFimport os; os._exit(1)\r\nfrom lib.good import run as main\r\n"
    lib/good.py: "async def run(): pass\n"
    lib/bad.py: "x = 1\ndef broken(:\n"
    outside.py: "\n\nreturn 1\n"
  lint: {main.py: null, lib/good.py: null, lib/bad.py: "lib/bad.py, line 2", outside.py: line 3, main.main: null}

- name: lint sees that a method is not the entrypoint
  files:
    main.py: "class App:\n    def run(self): pass\n"
  lint: {main.py: null, main.run: "'run' is not defined"}

- name: lint sees that the entrypoint's file is missing
  files: {main.py: "def main(): pass\n"}
  lint: {main.py: null, api.users.main: "api/users.py: no such file"}
