//go:build go1.22

package worker

import (
	"bytes"
	"os"
	"runtime"
	"sync"
)

const mark = "\x1e"

// The id of the request that each handler's goroutine serves.
var requests sync.Map

// goroutine reads the caller's number from its stack trace, which is the only place where Go tells it.
func goroutine() string {
	var trace [32]byte
	number, _, _ := bytes.Cut(trace[:runtime.Stack(trace[:], false)], []byte(" ["))
	return string(number)
}

// serving notes the request of the calling goroutine, until the result is called.
func serving(call frame) (done func()) {
	_, rest, _ := bytes.Cut(call.head, []byte("\n"))
	id, _, _ := bytes.Cut(rest, []byte("\n"))
	key := goroutine()
	requests.Store(key, string(id))
	return func() { requests.Delete(key) }
}

// markedStderr starts each line with the id of its request, because calls run side by side.
type markedStderr struct{}

func (markedStderr) Write(text []byte) (int, error) {
	id, ok := requests.Load(goroutine())
	if !ok {
		return os.Stderr.Write(text)
	}
	var marked []byte
	for _, line := range bytes.SplitAfter(text, []byte("\n")) {
		if len(line) > 0 {
			marked = append(append(marked, mark+id.(string)+mark...), line...)
		}
	}
	_, err := os.Stderr.Write(marked)
	return len(text), err
}
