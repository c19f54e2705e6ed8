// Greeter answers GET /?name=Ada with a page, and GET /greetings/Ada with JSON.
package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"html/template"
	"log"
	"net/http"
)

//go:embed page.html
var pageText string

var page = template.Must(template.New("page").Parse(pageText))

// Handler is the default entrypoint.
var Handler = http.NewServeMux()

func init() {
	Handler.HandleFunc("GET /{$}", showPage)
	Handler.HandleFunc("GET /greetings/{name}", showJSON)
}

func greeting(name string) string {
	return "Hello, " + cmp.Or(name, "world") + "!"
}

func showPage(w http.ResponseWriter, r *http.Request) {
	if err := page.Execute(w, greeting(r.FormValue("name"))); err != nil {
		log.Print(err)
	}
}

func showJSON(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(map[string]string{"greeting": greeting(r.PathValue("name"))}); err != nil {
		log.Print(err)
	}
}
