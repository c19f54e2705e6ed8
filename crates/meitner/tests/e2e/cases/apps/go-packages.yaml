- name: a chi server is built with the module that it imports, and keeps its middleware
  files:
    Procfile: "web: bin/notes\n"
    go.mod: "module example.com/notes\n\ngo 1.22\n\nrequire github.com/go-chi/chi/v5 v5.2.1\n"
    main.go: |
      package main

      import (
        "net/http"
        "os"

        "github.com/go-chi/chi/v5"
        "github.com/go-chi/chi/v5/middleware"
      )

      func main() {
        router := chi.NewRouter()
        router.Use(middleware.BasicAuth("notes", map[string]string{"a": "b"}))
        router.Get("/notes/{id}", func(w http.ResponseWriter, r *http.Request) { w.Write([]byte(chi.URLParam(r, "id"))) })
        panic(http.ListenAndServe(":"+os.Getenv("PORT"), router))
      }
  interface: server
  calls:
    - {path: /notes/7, status: 401}
    - {path: /notes/7, headers: {authorization: Basic YTpi}, is: "7"}
