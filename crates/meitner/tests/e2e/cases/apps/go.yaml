- name: the server example reads PORT, keeps its middleware, finds its template and logs
  example: server
  flags: --env KEY=k
  interface: server
  calls:
    - {path: "/?name=Ada", has: "<h1>Hello, Ada!</h1>", logs: GET "/" took}
    - {path: /admin, status: 401}
    - {path: /admin, headers: {x-key: k}, has: Welcome}

- name: func main runs although the package exports a handler, and may bind a fixed port and call itself there
  files:
    go.mod: "module guarded\n\ngo 1.22\n"
    main.go: |
      package main

      import (
        "fmt"
        "io"
        "net/http"
        "os"
      )

      var secret string

      func Report(w http.ResponseWriter, r *http.Request) {
        if r.Header.Get("X-Key") == secret {
          fmt.Fprint(w, "the report")
          return
        }
        w.WriteHeader(http.StatusUnauthorized)
      }

      func main() {
        secret = os.Getenv("KEY")
        http.HandleFunc("/admin", Report)
        http.HandleFunc("/limit", func(w http.ResponseWriter, r *http.Request) {
          fmt.Fprint(w, os.Getenv("GOMEMLIMIT") != "")
        })
        http.HandleFunc("/self", func(w http.ResponseWriter, r *http.Request) {
          reply, err := http.Get("http://localhost:8080/limit")
          if err != nil {
            panic(err)
          }
          io.Copy(w, reply.Body)
        })
        panic(http.ListenAndServe(":8080", nil))
      }
  flags: --env KEY=k
  interface: server
  calls:
    - {path: /admin, status: 401}
    - {path: /admin, headers: {x-key: k}, is: the report}
    - {path: /elsewhere, status: 404}
    - {path: /self, is: "true"}

- name: a single file may bind port 80, and is told where it is
  path: web.go
  files:
    web.go: |
      package main

      import (
        "fmt"
        "net/http"
      )

      func main() {
        panic(http.ListenAndServe(":80", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
          fmt.Fprint(w, r.Method, " ", r.Host, r.Header.Get("X-Forwarded-Prefix"), " ", r.URL)
        })))
      }
  interface: server
  calls:
    - {method: DELETE, path: "/a?b", is: "DELETE {host}{prefix} /a?b"}

- name: a main package in cmd is found, with its embedded files and its vendored module, on port 8000
  files:
    go.mod: "module example.com/shop\n\ngo 1.22\n\nrequire example.com/words v1.0.0\n"
    vendor/modules.txt: "# example.com/words v1.0.0\n## explicit\nexample.com/words\n"
    vendor/example.com/words/words.go: "package words\n\nconst Word = \"vendored \"\n"
    static/a.txt: a static file
    cmd/web/page.txt: embedded
    cmd/web/main.go: |
      package main

      import (
        _ "embed"
        "net/http"

        "example.com/words"
      )

      //go:embed page.txt
      var page string

      func main() {
        http.Handle("/static/", http.FileServer(http.Dir(".")))
        http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { w.Write([]byte(words.Word + page)) })
        panic(http.ListenAndServe("127.0.0.1:8000", nil))
      }
  interface: server
  calls:
    - {is: vendored embedded}
    - {path: /static/a.txt, is: a static file}

- name: a Procfile runs a workspace's programs by the names that Heroku gives them
  files:
    Procfile: "\uFEFFrelease: bin/other\r\nweb: bin/prepare && shop -word=given\r\n"
    go.work: "go 1.22\n\nuse (\n\t./site\n\t./tools\n)\n"
    tools/go.mod: "module example.com/tools\n\ngo 1.22\n"
    tools/prepare/main.go: |
      package main

      import "os"

      func main() { os.WriteFile("prepared.txt", []byte("prepared "), 0o644) }
    tools/other/main.go: "package main\n\nfunc main() {}\n"
    site/go.mod: "module example.com/shop/v2\n\ngo 1.22\n"
    site/main.go: |
      package main

      import (
        "flag"
        "net/http"
        "os"
      )

      func main() {
        word := flag.String("word", "", "")
        flag.Parse()
        text, _ := os.ReadFile("prepared.txt")
        http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { w.Write(append(text, *word...)) })
        panic(http.ListenAndServe(":"+os.Getenv("PORT"), nil))
      }
  interface: server
  calls:
    - {is: prepared given}

- name: a server that exits at its start fails the deploy with what it said
  files:
    main.go: |
      package main

      import (
        "log"
        "net/http"
        "os"
      )

      func main() {
        if os.Getenv("DATABASE_URL") == "" {
          log.Fatal("DATABASE_URL is not set")
        }
        log.Fatal(http.ListenAndServe(":8080", nil))
      }
  fails: [DATABASE_URL is not set]

- name: an entrypoint with no main package is refused, with the folders that have one
  files:
    go.mod: "module example.com/shop\n\ngo 1.22\n"
    store/store.go: "package store\n"
    cmd/web/main.go: "package main\n\nfunc main() {}\n"
  flags: --interface server --entrypoint store --command ./meitner-server
  fails: ["one of: cmd/web"]

- name: a server is refused as a handler, with the interface that fits
  files:
    main.go: "package main\n\nimport \"net/http\"\n\nfunc main() { http.ListenAndServe(\":8080\", nil) }\n"
  flags: --interface handler --entrypoint Handler
  fails: [interface server]
