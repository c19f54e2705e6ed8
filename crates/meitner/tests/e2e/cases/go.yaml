- name: a lone file with an empty entrypoint behaves as under net/http, and outlives its panics
  entrypoint: ""
  env: {GREETING: hello}
  code: |
    package main

    import (
      "fmt"
      "net/http"
      "os"
      "runtime"
      "strings"
    )

    var greeting, calls = os.Getenv("GREETING"), 0

    func init() {
      http.HandleFunc("GET /items/{id}", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "item ", r.PathValue("id")) })
    }

    func Handler(w http.ResponseWriter, r *http.Request) {
      calls++
      switch r.URL.Path {
      case "/panic":
        w.Header().Set("Content-Type", "application/json")
        fmt.Fprint(w, "private detail")
        panic("private detail")
      case "/exit":
        runtime.Goexit()
      case "/calls":
        fmt.Fprint(w, calls)
      case "/page":
        fmt.Fprint(w, "<html>", greeting)
      case "/form":
        fmt.Fprint(w, r.FormValue("a"), r.FormValue("b"), r.ContentLength)
      case "/empty":
        w.WriteHeader(http.StatusNoContent)
        fmt.Fprint(w, "dropped")
      case "/late":
        w.Header().Set("X-Lines", "a\nb")
        w.WriteHeader(http.StatusCreated)
        w.WriteHeader(http.StatusTeapot)
        w.Header().Set("X-Lines", "too late")
      case "/large":
        fmt.Fprint(w, strings.Repeat("x", 1<<20), "end")
      default:
        fmt.Fprint(w, r.Method, " ", r.URL.Path)
      }
    }
  calls:
    - {path: /panic, status: 500, lacks: private, reply_headers: {content-type: text/plain; charset=utf-8}}
    - {path: /exit, status: 500}
    - {path: /calls, is: "3"}
    - {path: /page, is: <html>hello, reply_headers: {content-type: text/html; charset=utf-8}}
    - {method: HEAD, path: /page, is: "", reply_headers: {content-type: text/html; charset=utf-8, content-length: "11"}}
    - {method: POST, path: "/form?a=x", headers: {content-type: application/x-www-form-urlencoded}, body: b=y, is: xy3}
    - {path: /empty, status: 204, is: ""}
    - {path: /late, status: 201, reply_headers: {x-lines: a b}}
    - {path: /large, has: xend}
    - {path: /items/7, is: item 7}
    - {method: PATCH, path: /items/7, is: PATCH /items/7}
    - {method: POST, path: /v2/specialize, is: POST /v2/specialize}
    - {path: /healthz, is: GET /healthz}

- name: a handler may take a context, func main does not run, and no name is reserved
  entrypoint: WithContext
  files:
    main.go: |
      package main

      import (
        "context"
        "fmt"
        "net/http"
        "os"
      )

      var meitner, worker, nil, any = 1, 2, 3, 4

      func Serve[T comparable](T) {}

      func WithContext(ctx context.Context, w http.ResponseWriter, r *http.Request) {
        fmt.Fprint(w, ctx == r.Context(), meitner+worker+nil+any+Symbols)
      }

      func main() { os.Exit(1) }
    meitner0.go: "package main\n\nconst Symbols = 5\n"
    main_test.go: "package main\n\nimport _ \"example.com/absent\"\n\nfunc TestOnly() {}\n"
    generate.go: "//go:build ignore\n\npackage main\n\nfunc main() {}\n\nfunc Ignored() {}\n"
  calls:
    - {is: true 15}

- name: a variable of type http.Handler serves, with a sub-package and no go.mod
  entrypoint: App
  files:
    app.go: |
      package main

      import (
        "net/http"

        "function/routes"
      )

      var App http.Handler

      func init() { App = routes.New() }
    routes/routes.go: |
      package routes

      import "net/http"

      func New() *http.ServeMux {
        mux := http.NewServeMux()
        mux.HandleFunc("GET /a", func(w http.ResponseWriter, r *http.Request) { w.Write([]byte("a")) })
        return mux
      }
  calls:
    - {path: /a, is: a}
    - {path: /b, status: 404}
    - {method: POST, path: /a, status: 405}

- name: a variable of type http.HandlerFunc serves from an old vendored module, with its files embedded and beside it
  files:
    go.mod: "module example.com/old\n\ngo 1.16\n\nrequire example.com/words v1.0.0\n"
    vendor/modules.txt: "# example.com/words v1.0.0\n## explicit\nexample.com/words\n"
    vendor/example.com/words/words.go: "package words\n\nconst Word = \"vendored\"\n"
    embedded.txt: embedded
    data/beside.txt: beside
    main.go: |
      package main

      import (
        _ "embed"
        "fmt"
        "net/http"
        "os"
        "path/filepath"

        "example.com/words"
      )

      //go:embed embedded.txt
      var embedded string

      var Handler http.HandlerFunc = func(w http.ResponseWriter, r *http.Request) {
        self, _ := os.Executable()
        beside, _ := os.ReadFile(filepath.Join(filepath.Dir(self), "data/beside.txt"))
        fmt.Fprintln(w, words.Word, embedded, string(beside))
      }
  calls:
    - {is: "vendored embedded beside\n"}

- name: a byte-order mark and CRLF change nothing, in a module with a replaced dependency
  files:
    go.mod: "\uFEFFmodule example.com/f\r\n\r\ngo 1.22\r\n\r\nrequire example.com/words v0.0.0\r\n\r\nreplace example.com/words => ./words\r\n"
    words/go.mod: "\uFEFFmodule example.com/words\r\n"
    words/words.go: "\uFEFFpackage words\r\n\r\nconst Word = `a\r\nb`\r\n"
    other.go: "\uFEFF//go:build ignore\r\n\r\npackage other\r\n"
    main.go: "\uFEFFpackage main\r\n\r\nimport (\r\n\"net/http\"\r\n\"example.com/words\"\r\n)\r\n\r\nfunc main() {}\r\n\r\nfunc Handler(w http.ResponseWriter, r *http.Request) { w.Write([]byte(words.Word)) }\r\n"
  calls:
    - {is: "a\nb"}

- name: a build script may run go before build, and the code may use cgo
  buildcmd: ./build.sh
  executable: [build.sh]
  files:
    build.sh: |
      #!/bin/sh
      set -e
      go run generate.go >generated.go
      build
    generate.go: |
      //go:build ignore

      package main

      import "fmt"

      func main() { fmt.Println("package main; const generated = 49") }
    main.go: |
      package main

      // #cgo LDFLAGS: -lm
      // #include <math.h>
      import "C"

      import (
        "fmt"
        "net/http"
      )

      func Handler(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, C.sqrt(generated)) }

      func main() {}
  calls:
    - {is: "7"}

- name: a compile error names its file and line
  files:
    main.go: "package main\n\nfunc main() { missing() }\n"
    more.go: "package main\n\n\nvar Count int = \"one\"\n"
  fails: ["./main.go:3:15: undefined: missing", "./more.go:4"]

- name: a syntax error names its file and line
  code: "package main\n\nfunc Handler() {\n  x := := 1\n}\n"
  fails: ["main.go:4", syntax error]

- name: a package other than main is refused
  code: "// A library.\npackage hello\n"
  fails: ["main.go:2", must be main]

- name: a module that needs a newer Go is refused, and no toolchain is downloaded
  files:
    go.mod: "module example.com/f\n\ngo 1.999\n"
    main.go: "package main\n"
  fails: [requires go >= 1.999]

- name: a missing entrypoint is a load error that lists the handlers
  entrypoint: Absent
  code: "package main\n\nimport \"net/http\"\n\nfunc Hello(http.ResponseWriter, *http.Request) {}\n\nfunc Helper() {}\n"
  fails: ['"Absent"', its handlers are Hello]

- name: an entrypoint of the wrong type is a load error
  code: "package main\n\nfunc Handler(name string) string { return name }\n"
  fails: ["main.go, line 3", func(string) string]

- name: an entrypoint that only func main sets is a load error
  code: "package main\n\nimport \"net/http\"\n\nvar Handler http.Handler\n\nfunc main() { Handler = http.NewServeMux() }\n"
  fails: ["main.go, line 5", is nil]

- name: a panic while the package is initialised names its file and line
  code: "package main\n\nimport \"regexp\"\n\nvar pattern = regexp.MustCompile(\"(\")\n"
  fails: ["main.go:5", missing closing]

- name: a handler and its package variables find files by relative paths
  files:
    words.txt: beside the code
    main.go: |
      package main

      import (
        "net/http"
        "os"
      )

      var words, _ = os.ReadFile("words.txt")

      func Handler(w http.ResponseWriter, r *http.Request) { w.Write(words) }
  calls:
    - {is: beside the code}
