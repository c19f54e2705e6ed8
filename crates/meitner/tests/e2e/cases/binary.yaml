- name: a script with no shebang gets the request in its variables, under both spellings
  code: |
    echo "$CONTENT_LENGTH $REQUEST_URI $HTTP_CONTENT_TYPE [$HTTP_PROXY]"
    env | grep -c '^HTTP_CONTENT-TYPE=text/plain$'
    wc -c < /userfunc/user | grep -c .
  calls:
    - {method: POST, path: "/a?b", headers: {content-type: text/plain, proxy: elsewhere}, body: four, is: "4 /a?b text/plain []\n1\n1\n"}

- name: a failing script gives 500 and none of its output
  code: "echo private; exit 2"
  calls:
    - {status: 500, has: "exit status: 2", lacks: private}

- name: the options on a shell's first line hold
  code: "#!/bin/sh -e\nfalse\necho reached"
  calls:
    - {status: 500, has: "exit status: 1"}

- name: so do several, behind env
  code: "#!/usr/bin/env -S bash -e -o pipefail\n(exit 3) | true\necho reached"
  calls:
    - {status: 500, has: "exit status: 3"}

- name: the content type is sniffed
  code: "cat"
  calls:
    - {method: POST, body: "<!DOCTYPE html><p>", reply_headers: {content-type: text/html; charset=utf-8}}
    - {method: POST, body: "plain", reply_headers: {content-type: text/plain; charset=utf-8}}

- name: a wrapper finds its own files at Fission's path and on PATH
  entrypoint: bin/run.sh
  files:
    bin/run.sh: "\uFEFF#!/bin/sh\r\ncd /\r\n/userfunc/deployarchive/tool\r\ntool\r\n"
    tool: "#!/bin/sh\ncat /userfunc/deployarchive/data\n"
    data: first
  calls:
    - {is: firstfirst}

- name: so does another function in the same cell
  entrypoint: run.sh
  files: {run.sh: "cat /userfunc/deployarchive/data", data: second}
  calls:
    - {is: second}

- name: build.sh compiles a program, which is the entrypoint
  entrypoint: hello
  files:
    build.sh: "make hello"
    hello.c: "#include <stdio.h>\nint main(void) { return printf(\"compiled\") < 0; }\n"
  calls:
    - {is: compiled}

- name: a failing build.sh fails the build
  entrypoint: run.sh
  files: {build.sh: "echo no compiler for this; exit 1", run.sh: "echo"}
  fails: [no compiler for this]

- name: an entrypoint that is no file is named
  entrypoint: absent.sh
  files: {run.sh: "echo", other.sh: "echo"}
  fails: [absent.sh]

- name: a call's processes end with it
  code: |
    if [ "$QUERY_STRING" = leave ]; then sleep 987 >/dev/null 2>&1 & exit; fi
    for _ in $(seq 500); do grep -qsa '^sleep.987' /proc/[0-9]*/cmdline || exit 0; sleep 0.1; done
    exit 1
  calls:
    - {path: "/?leave"}
    - {status: 200}
