//go:build go1.22

package worker

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

const (
	firstRequestBytes  = 64 << 10
	firstResponseBytes = 256 << 10
	// How far the agent may run ahead of a handler that reads the request body.
	windowBytes = 512 << 10
)

var (
	errCallerLeft = errors.New("the caller has left")
	errEnded      = errors.New("the handler has returned")
)

// A call carries both bodies, under flow control, from a CALL frame to the one final frame that frees the slot.
// Its lock is never held while a frame is sent, since the goroutine that receives frames needs it.
type call struct {
	number uint32
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	changed sync.Cond
	closed  error

	unread       [][]byte
	received     bool
	mayReceive   int
	readDeadline time.Time

	maySend       int
	writeDeadline time.Time
}

func newCall(f frame) *call {
	c := &call{number: f.call, mayReceive: firstRequestBytes, maySend: firstResponseBytes}
	c.changed.L = &c.mu
	c.ctx, c.cancel = context.WithCancel(serverContext)
	c.deliver(f.body, f.last)
	return c
}

// update makes a change, and wakes whoever waits for one.
func (c *call) update(change func()) {
	c.mu.Lock()
	change()
	c.mu.Unlock()
	c.changed.Broadcast()
}

// await returns once ready holds, or with the reason to give up. The caller has the lock.
func (c *call) await(deadline *time.Time, ready func() bool) error {
	for {
		switch {
		case c.closed != nil:
			return c.closed
		case !deadline.IsZero() && time.Until(*deadline) <= 0:
			return os.ErrDeadlineExceeded
		case ready():
			return nil
		case deadline.IsZero():
			c.changed.Wait()
		default:
			alarm := time.AfterFunc(time.Until(*deadline), func() { c.update(func() {}) })
			c.changed.Wait()
			alarm.Stop()
		}
	}
}

func (c *call) deliver(piece []byte, last bool) {
	c.update(func() {
		if len(piece) > 0 {
			c.unread = append(c.unread, piece)
		}
		c.received = last
	})
}

func (c *call) allow(bytes int) {
	c.update(func() { c.maySend += bytes })
}

// close cancels the context, and makes reads and writes fail.
func (c *call) close(reason error) {
	c.cancel()
	c.update(func() { c.closed = reason })
}

// read reads the request body, and gives credit for what it took.
func (c *call) read(into []byte) (int, error) {
	c.mu.Lock()
	n, err := c.take(into)
	credit := 0
	if c.mayReceive -= n; err == nil && !c.received && c.mayReceive < windowBytes/2 {
		credit, c.mayReceive = windowBytes-c.mayReceive, windowBytes
	}
	c.mu.Unlock()
	if credit > 0 {
		agent.send(frame{kind: kindCredit, call: c.number, head: strconv.AppendInt(nil, int64(credit), 10)})
	}
	return n, err
}

func (c *call) take(into []byte) (int, error) {
	err := c.await(&c.readDeadline, func() bool { return len(c.unread) > 0 || c.received || len(into) == 0 })
	switch {
	case err == errEnded:
		return 0, http.ErrBodyReadAfterClose
	case err == errCallerLeft && !c.received:
		return 0, io.ErrUnexpectedEOF
	case err == os.ErrDeadlineExceeded:
		return 0, err
	case len(c.unread) == 0 && c.received:
		return 0, io.EOF
	case len(c.unread) == 0:
		return 0, nil
	}
	n := copy(into, c.unread[0])
	if c.unread[0] = c.unread[0][n:]; len(c.unread[0]) == 0 {
		c.unread[0] = nil
		c.unread = c.unread[1:]
	}
	return n, nil
}

// write sends body as credit allows, beginning with a REPLY if there is a head. If last, success ends the call.
func (c *call) write(head, body []byte, last bool) error {
	for {
		c.mu.Lock()
		err := c.await(&c.writeDeadline, func() bool { return c.maySend > 0 || len(body) == 0 })
		size := min(len(body), c.maySend, maxBodyBytes)
		c.maySend -= size
		c.mu.Unlock()
		if err != nil {
			return err
		}
		f := frame{kind: kindData, last: last && size == len(body), call: c.number, head: head, body: body[:size]}
		if head != nil {
			f.kind = kindReply
		}
		if f.last {
			c.end()
		}
		agent.send(f)
		if head, body = nil, body[size:]; len(body) == 0 {
			return nil
		}
	}
}

// fail ends a call whose response cannot be completed.
func (c *call) fail(reason error) {
	c.end()
	agent.sendJSON(kindFail, c.number, failure{"crash", reason.Error()})
}

// end comes before the final frame, after which the agent may use the number again.
func (c *call) end() {
	calls.Delete(c.number)
	c.close(errEnded)
}
