// The handler of the cases that all runtimes share.
package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

var count atomic.Int64

func Handler(w http.ResponseWriter, r *http.Request) {
	path, query := r.URL.Path, r.URL.RawQuery
	if strings.HasPrefix(path, "/describe") {
		fmt.Fprintf(w, "%s %s %s %s", r.Method, path, query, r.Header.Get("X-Probe"))
		return
	}
	switch path {
	case "/echo":
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Write(must(io.ReadAll(r.Body)))
	case "/status":
		w.Header().Set("X-Answer", "42")
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprint(w, "teapot")
	case "/stream":
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		for !exists("/tmp/" + query) {
			time.Sleep(10 * time.Millisecond)
		}
		fmt.Fprintln(w, "second")
	case "/touch":
		must(os.Create("/tmp/" + query)).Close()
		fmt.Fprint(w, "ok")
	case "/log":
		fmt.Println("out", query)
		fmt.Fprintln(os.Stderr, "err", query)
		fmt.Fprint(w, "ok")
	case "/throw":
		panic("private detail")
	case "/crash":
		syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "/sleep":
		time.Sleep(1000 * time.Second)
	case "/env":
		fmt.Fprint(w, os.Getenv(query))
	case "/read":
		w.Write(must(os.ReadFile(query)))
	case "/count":
		fmt.Fprint(w, count.Add(1))
	default:
		http.NotFound(w, r)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
