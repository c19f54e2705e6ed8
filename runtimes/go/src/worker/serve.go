//go:build go1.22

package worker

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"time"
)

var errAborted = errors.New("the handler panicked after its response had begun")

// serve runs the handler, and ends the call whatever the handler does.
func serve(c *call, f frame, handler http.Handler) {
	defer serving(f)()
	r, err := newRequest(c, f)
	if err != nil {
		answer(newResponse(c, ""), http.StatusBadRequest)
		return
	}
	w := newResponse(c, r.Method)
	// recover alone would miss runtime.Goexit.
	completed := false
	defer func() {
		if !completed {
			logPanic(recover(), r)
			abort(w)
		}
		if r.MultipartForm != nil {
			_ = r.MultipartForm.RemoveAll()
		}
	}()
	handler.ServeHTTP(w, r)
	w.finish()
	completed = true
}

// abort replaces the response with a 500, or cuts it off if that is too late.
func abort(w *response) {
	w.err = errEnded
	if w.started {
		w.call.fail(errAborted)
	} else {
		answer(&response{call: w.call, isHead: w.isHead, header: http.Header{}}, http.StatusInternalServerError)
	}
}

func answer(w *response, status int) {
	_ = w.SetWriteDeadline(time.Time{})
	http.Error(w, http.StatusText(status), status)
	w.finish()
}

func logPanic(value any, r *http.Request) {
	if value == http.ErrAbortHandler {
		return
	}
	if value == nil {
		value = "the handler's goroutine ended"
	}
	fmt.Fprintf(markedStderr{}, "panic serving %s %s: %v\n%s", r.Method, r.RequestURI, value, debug.Stack())
	if err, ok := value.(error); ok && (errors.As(err, new(*net.OpError)) || errors.As(err, new(*net.DNSError))) {
		if advice := os.Getenv("MEITNER_NO_NETWORK"); advice != "" {
			fmt.Fprintln(markedStderr{}, advice)
		}
	}
}

// behindDefaultMux gives function the requests that no route on the default mux claims.
// It is not itself registered there, where it would clash with a route for "/" and have its paths rewritten.
func behindDefaultMux(function http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := http.DefaultServeMux.Handler(r); pattern == "" || pattern == "/" {
			function.ServeHTTP(w, r)
		} else {
			http.DefaultServeMux.ServeHTTP(w, r)
		}
	})
}
