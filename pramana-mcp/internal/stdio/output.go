package stdio

import (
	"encoding/json" // as mcp-go does, so that both read a message alike
	"io"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

// probeEvery is how often a server whose input has ended checks that anyone is
// still reading its output.
const probeEvery = 100 * time.Millisecond

// output is the stream to the client. It knows which calls await a reply.
type output struct {
	w      io.Writer
	broken func() // called when a write fails

	mu       sync.Mutex
	pending  map[string]mcp.RequestId // from a call's id to its progress token
	answered chan struct{}            // signalled when pending shrinks
}

func newOutput(w io.Writer, broken func()) *output {
	return &output{w: w, broken: broken, pending: map[string]mcp.RequestId{}, answered: make(chan struct{}, 1)}
}

// expect takes note of a message from the client, if it is a call that mcp-go
// will answer under its id.
func (o *output) expect(line []byte) {
	var request struct {
		JSONRPC string        `json:"jsonrpc"`
		ID      mcp.RequestId `json:"id"`
		Method  string        `json:"method"`
		Result  any           `json:"result"`
		Params  struct {
			Meta struct {
				ProgressToken mcp.RequestId `json:"progressToken"`
			} `json:"_meta"`
		} `json:"params"`
	}
	if json.Unmarshal(line, &request) != nil || request.Method != string(mcp.MethodToolsCall) ||
		request.ID.IsNil() || request.Result != nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pending[request.ID.String()] = request.Params.Meta.ProgressToken
}

// Write sends one whole message. It drops progress that has fallen behind its
// call's reply, which clients treat as a fault of the connection.
func (o *output) Write(line []byte) (int, error) {
	var message struct {
		ID     mcp.RequestId `json:"id"`
		Params struct {
			ProgressToken mcp.RequestId `json:"progressToken"`
		} `json:"params"`
	}
	_ = json.Unmarshal(line, &message) // a message that has neither just passes

	o.mu.Lock()
	defer o.mu.Unlock()
	if token := message.Params.ProgressToken; !token.IsNil() && !o.awaitsProgress(token) {
		return len(line), nil
	}
	delete(o.pending, message.ID.String())
	select {
	case o.answered <- struct{}{}:
	default:
	}
	return o.write(line)
}

func (o *output) awaitsProgress(token mcp.RequestId) bool {
	for _, awaited := range o.pending {
		if awaited.String() == token.String() {
			return true
		}
	}
	return false
}

func (o *output) write(p []byte) (int, error) {
	n, err := o.w.Write(p)
	if err != nil {
		o.broken()
	}
	return n, err
}

// drain waits until every call is answered, or the client is gone.
func (o *output) drain() {
	ticker := time.NewTicker(probeEvery)
	defer ticker.Stop()
	for probe := false; o.waiting(probe); {
		select {
		case <-o.answered:
			probe = false
		case <-ticker.C:
			probe = true
		}
	}
}

// waiting reports whether a reply is due to a client that is still there. Only a
// write shows that the client was killed, so a probe writes a space, which JSON
// allows before the reply to come.
func (o *output) waiting(probe bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.pending) == 0 || !probe {
		return len(o.pending) > 0
	}
	_, err := o.write([]byte(" "))
	return err == nil
}
