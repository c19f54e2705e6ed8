//go:build go1.22

package worker

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
)

// What net/http puts in every request's context. httputil.ReverseProxy, for one, acts on it.
var serverContext = context.WithValue(
	context.WithValue(context.Background(), http.ServerContextKey, &http.Server{}),
	http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 80},
)

// newRequest turns a CALL frame into the request that net/http would have made of the same message.
func newRequest(c *call, f frame) (*http.Request, error) {
	lines := strings.Split(string(f.head), "\n")
	method, target, fields := lines[2], lines[3], lines[4:]
	address, err := url.ParseRequestURI(target)
	if err != nil {
		return nil, err
	}
	header := make(http.Header, len(fields)/2)
	for i := 0; i+1 < len(fields); i += 2 {
		header.Add(fields[i], fields[i+1])
	}
	r := http.Request{
		Method:     method,
		URL:        address,
		RequestURI: target,
		Proto:      "HTTP/1.1",
		ProtoMajor: 1,
		ProtoMinor: 1,
		Header:     header,
		Host:       cmp.Or(header.Get("X-Forwarded-Host"), header.Get("Host")),
		RemoteAddr: "127.0.0.1:0",
		Body:       http.NoBody,
	}
	header.Del("Host")
	// Only the platform can set these headers.
	if caller := header.Get("X-Forwarded-For"); caller != "" {
		r.RemoteAddr = net.JoinHostPort(caller, "0")
	}
	if header.Get("X-Forwarded-Proto") == "https" {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true}
	}
	if f.last {
		r.ContentLength = int64(len(f.body))
	} else if r.ContentLength, err = strconv.ParseInt(header.Get("Content-Length"), 10, 64); err != nil {
		r.ContentLength, r.TransferEncoding = -1, []string{"chunked"}
	}
	if r.ContentLength != 0 {
		r.Body = &requestBody{call: c}
	}
	return r.WithContext(c.ctx), nil
}

type requestBody struct {
	call   *call
	closed atomic.Bool
}

func (b *requestBody) Read(into []byte) (int, error) {
	if b.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.call.read(into)
}

func (b *requestBody) Close() error {
	b.closed.Store(true)
	return nil
}
