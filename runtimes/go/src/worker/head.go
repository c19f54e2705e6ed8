//go:build go1.22

package worker

import (
	"fmt"
	"log"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"
)

const (
	nameCharacters = "-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+.^_`|~"
	// Leaves room for Content-Type and Content-Length.
	maxHandlerHeadBytes = maxHeadBytes - 256
)

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// A replyHead is the status and the headers as they were at WriteHeader, after net/http's rules.
type replyHead struct {
	status int
	lines  []byte
	// The Content-Length that the handler declared, or -1.
	length int64
	sniffs bool
}

func newReplyHead(status int, header http.Header) *replyHead {
	h := &replyHead{status: status, length: -1, lines: strconv.AppendInt(make([]byte, 0, 128), int64(status), 10)}
	_, hasType := header["Content-Type"]
	h.sniffs = !hasType && header.Get("Content-Encoding") == ""
	if text := header.Get("Content-Length"); text != "" && h.allowsBody() {
		if length, err := strconv.ParseUint(text, 10, 63); err == nil {
			h.length = int64(length)
			h.add("Content-Length", text)
		} else {
			log.Printf("http: invalid Content-Length of %q", text)
		}
	}
	for name, values := range header {
		switch {
		case name == "" || strings.Trim(name, nameCharacters) != "":
		case strings.EqualFold(name, "Content-Length"):
		case name == "Content-Type" && status == http.StatusNotModified:
		default:
			for _, value := range values {
				h.add(name, textproto.TrimString(lineBreaks.Replace(value)))
			}
		}
	}
	if len(h.lines) > maxHandlerHeadBytes {
		panic(fmt.Sprintf("the response headers are larger than %d KiB", maxHeadBytes>>10))
	}
	return h
}

func (h *replyHead) allowsBody() bool {
	return h.status != http.StatusNoContent && h.status != http.StatusNotModified
}

func (h *replyHead) add(name, value string) {
	h.lines = append(append(h.lines, '\n'), name...)
	h.lines = append(append(h.lines, '\n'), value...)
}

// encode returns the head of the REPLY for a body that begins with start.
func (h *replyHead) encode(start []byte) []byte {
	if h.sniffs && len(start) > 0 {
		h.add("Content-Type", http.DetectContentType(start))
	}
	return h.lines
}
