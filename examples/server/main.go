// Greeter is an ordinary Go server. GET /?name=Ada answers with a page, and GET /admin needs the value of KEY in X-Key.
package main

import (
	"cmp"
	"crypto/subtle"
	"fmt"
	"html/template"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	page := template.Must(template.ParseFiles("templates/page.html"))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		if err := page.Execute(w, cmp.Or(r.FormValue("name"), "world")); err != nil {
			log.Print(err)
		}
	})
	mux.Handle("GET /admin", requireKey(os.Getenv("KEY"), http.HandlerFunc(showAdmin)))

	address := ":" + cmp.Or(os.Getenv("PORT"), "8080")
	log.Fatal(http.ListenAndServe(address, logRequests(mux)))
}

func showAdmin(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprintln(w, "Welcome back.")
}

// requireKey lets nobody in if there is no key.
func requireKey(key string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get("X-Key")), []byte(key)) != 1 {
			http.Error(w, "X-Key is missing or wrong", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func logRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		next.ServeHTTP(w, r)
		log.Printf("%s %q took %s", r.Method, r.URL.Path, time.Since(start))
	})
}
