//go:build go1.22

// Package worker makes an instance of the program that it is compiled into.
//
// It is compiled as part of the function's module, whose go.mod may name any version of the language.
// The constraint at the top of each file gives it its own.
package worker

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync"
)

// A call costs only a goroutine, so the function's own settings are what limits them.
const slots = 10_000

var (
	agent      *channel
	entrypoint string
	// The calls that have not ended, by number.
	calls sync.Map
)

// This runs before the function's package is initialised, which thereby happens as part of the load.
func init() {
	log.SetOutput(markedStderr{})
	agent = openChannel()
	agent.sendJSON(kindHello, 0, map[string]int{"pid": os.Getpid()})
	load := agent.receive()
	for load.kind != kindLoad {
		load = agent.receive()
	}
	var request struct{ Path, Entrypoint string }
	if err := json.Unmarshal(load.head, &request); err != nil {
		failLoad(fmt.Errorf("the request to load is malformed: %w", err))
	}
	if err := os.Chdir(request.Path); err != nil {
		failLoad(err)
	}
	entrypoint = request.Entrypoint
}

// Serve answers calls with the symbol that the entrypoint names, until the agent closes the socket.
func Serve(symbols Symbols) {
	function, err := symbols.find(entrypoint)
	if err != nil {
		failLoad(err)
	}
	handler := behindDefaultMux(function)
	agent.sendJSON(kindLoaded, 0, map[string]int{"slots": slots})
	for {
		dispatch(agent.receive(), handler)
	}
}

func failLoad(err error) {
	agent.sendJSON(kindFail, 0, failure{"load", err.Error()})
	// The agent ends the instance. An exit could reach it before the reason does.
	for {
		agent.receive()
	}
}

// dispatch never waits for a handler, so no call can hold up another.
func dispatch(f frame, handler http.Handler) {
	if f.kind == kindCall {
		c := newCall(f)
		calls.Store(f.call, c)
		go serve(c, f, handler)
		return
	}
	found, ok := calls.Load(f.call)
	if !ok {
		return
	}
	switch c := found.(*call); f.kind {
	case kindData:
		c.deliver(f.body, f.last)
	case kindCredit:
		bytes, _ := strconv.Atoi(string(f.head))
		c.allow(bytes)
	case kindCancel:
		c.close(errCallerLeft)
	}
}
