//go:build go1.22

package worker

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
)

const (
	kindCall byte = iota + 1
	kindReply
	kindData
	kindCredit
	kindCancel
	kindFail
	kindHello
	kindLoad
	kindLoaded
)

const (
	socketDescriptor = 3
	flagLast         = 1
	headerBytes      = 14
	maxHeadBytes     = 128 << 10
	maxBodyBytes     = 256 << 10
)

type frame struct {
	kind       byte
	last       bool
	call       uint32
	head, body []byte
}

// A failure is the head of a FAIL frame.
type failure struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// A channel carries frames to and from the agent. One goroutine may receive, and any may send.
// The process exits when the socket closes.
type channel struct {
	socket *os.File
	input  *bufio.Reader

	sending sync.Mutex
	output  []byte
}

func openChannel() *channel {
	// Non-blocking, it waits in Go's poller, and the thread that reads a call can go on to run it.
	_, err := syscall.Getsockname(socketDescriptor)
	if err != nil || syscall.SetNonblock(socketDescriptor, true) != nil {
		fmt.Fprintln(os.Stderr, "This program is a Meitner function, and runs only when the platform starts it.")
		os.Exit(2)
	}
	syscall.CloseOnExec(socketDescriptor)
	socket := os.NewFile(socketDescriptor, "agent")
	return &channel{socket: socket, input: bufio.NewReaderSize(socket, 32<<10)}
}

func (c *channel) receive() frame {
	header := c.read(headerBytes)
	head, body := binary.LittleEndian.Uint32(header[6:]), binary.LittleEndian.Uint32(header[10:])
	return frame{header[0], header[1]&flagLast != 0, binary.LittleEndian.Uint32(header[2:]), c.read(head), c.read(body)}
}

func (c *channel) read(size uint32) []byte {
	data := make([]byte, size)
	if _, err := io.ReadFull(c.input, data); err != nil {
		os.Exit(0)
	}
	return data
}

func (c *channel) send(f frame) {
	c.sending.Lock()
	defer c.sending.Unlock()
	var flags byte
	if f.last {
		flags = flagLast
	}
	out := append(c.output[:0], f.kind, flags)
	out = binary.LittleEndian.AppendUint32(out, f.call)
	out = binary.LittleEndian.AppendUint32(out, uint32(len(f.head)))
	out = binary.LittleEndian.AppendUint32(out, uint32(len(f.body)))
	c.output = append(append(out, f.head...), f.body...)
	if _, err := c.socket.Write(c.output); err != nil {
		os.Exit(0)
	}
}

func (c *channel) sendJSON(kind byte, call uint32, message any) {
	// Numbers and strings always have an encoding.
	head, _ := json.Marshal(message)
	c.send(frame{kind: kind, call: call, head: head})
}
