//go:build go1.22

package worker

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"strconv"
	"time"
)

// As in net/http, small writes are gathered until there is this much, or the handler flushes.
const bufferBytes = 4 << 10

// A response is the http.ResponseWriter of a call, with all that http.ResponseController asks for but Hijack.
type response struct {
	call   *call
	isHead bool
	header http.Header

	// Set by WriteHeader.
	head    *replyHead
	written int64
	buffer  []byte
	// Whether the head has left.
	started bool
	// The first failure to send. A response with a piece missing must not go on.
	err error
}

func newResponse(c *call, method string) *response {
	return &response{call: c, isHead: method == http.MethodHead, header: http.Header{}}
}

func (w *response) Header() http.Header { return w.header }

func (w *response) WriteHeader(status int) {
	switch {
	case w.head != nil:
		log.Printf("http: superfluous response.WriteHeader call with status %d", status)
	case status < 100 || status > 599:
		panic(fmt.Sprintf("invalid WriteHeader code %d", status))
	case status >= 200: // The platform carries no interim responses.
		w.head = newReplyHead(status, w.header)
	}
}

func (w *response) Write(data []byte) (int, error) {
	w.defaultStatus()
	switch {
	case w.err != nil || len(data) == 0:
		return 0, w.err
	case !w.head.allowsBody():
		return 0, http.ErrBodyNotAllowed
	case w.head.length >= 0 && w.written+int64(len(data)) > w.head.length:
		return 0, http.ErrContentLength
	}
	w.written += int64(len(data))
	// The buffer is filled first, so that the content type is sniffed from enough of the body.
	fits := min(len(data), bufferBytes-len(w.buffer))
	w.buffer = append(w.buffer, data[:fits]...)
	if rest := data[fits:]; len(rest) > 0 && w.FlushError() == nil {
		if len(rest) < bufferBytes {
			w.buffer = append(w.buffer, rest...)
		} else {
			w.send(rest, false)
		}
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(data), nil
}

func (w *response) WriteString(text string) (int, error) { return w.Write([]byte(text)) }

func (w *response) Flush() { _ = w.FlushError() }

func (w *response) FlushError() error {
	w.defaultStatus()
	w.send(w.buffer, false)
	w.buffer = w.buffer[:0]
	return w.err
}

func (w *response) SetReadDeadline(deadline time.Time) error {
	w.call.update(func() { w.call.readDeadline = deadline })
	return nil
}

func (w *response) SetWriteDeadline(deadline time.Time) error {
	w.call.update(func() { w.call.writeDeadline = deadline })
	return nil
}

// EnableFullDuplex has nothing to do: the request body stays readable once the response has begun.
func (w *response) EnableFullDuplex() error { return nil }

// CloseNotify is deprecated in net/http, but frameworks still assume that it is there.
func (w *response) CloseNotify() <-chan bool {
	closed := make(chan bool, 1)
	context.AfterFunc(w.call.ctx, func() { closed <- true })
	return closed
}

// finish sends what is left, and ends the call.
func (w *response) finish() {
	w.defaultStatus()
	switch {
	case !w.head.allowsBody():
	case w.head.length < 0 && !w.started && (w.written > 0 || !w.isHead):
		w.head.add("Content-Length", strconv.FormatInt(w.written, 10))
	case w.written < w.head.length && !w.isHead && w.err == nil:
		w.err = fmt.Errorf("the handler wrote %d bytes, but its Content-Length is %d", w.written, w.head.length)
	}
	if w.send(w.buffer, true); w.err != nil {
		w.call.fail(w.err)
	}
	w.err = errEnded
}

func (w *response) defaultStatus() {
	if w.head == nil {
		w.WriteHeader(http.StatusOK)
	}
}

func (w *response) send(body []byte, last bool) {
	if w.err != nil {
		return
	}
	var head []byte
	if !w.started {
		head, w.started = w.head.encode(body), true
	}
	if w.isHead {
		body = nil
	}
	if head == nil && len(body) == 0 && !last {
		w.err = w.call.ctx.Err()
		return
	}
	w.err = w.call.write(head, body, last)
}
