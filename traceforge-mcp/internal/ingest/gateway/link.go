package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// Link ties an MCP proxy to the gateway of a command above it.
type Link struct {
	// Home, TraceID and Agent say where the proxy records its tool calls.
	Home    string `json:"home"`
	TraceID string `json:"trace_id"`
	Agent   string `json:"agent"`
	// Tools is set in a replay. It then answers each tool call in the server's
	// place, and nothing is recorded.
	Tools func(ToolCall) (ToolAnswer, error) `json:"-"`
}

// ToolCall is a call of an MCP tool. Its arguments are JSON text.
type ToolCall struct {
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
	// Task marks a request about a task that a call has started. Tool is then its method.
	Task bool `json:"task,omitzero"`
}

// AboutTask reports whether an MCP method is about a task.
func AboutTask(method string) bool { return strings.HasPrefix(method, "tasks/") }

// ToolAnswer holds the JSON text of a JSON-RPC result or error. With neither,
// the call is to stay unanswered.
type ToolAnswer struct {
	Result string `json:"result,omitzero"`
	Error  string `json:"error,omitzero"`
}

type linkReply struct {
	Link
	Replaying bool `json:"replaying"`
}

// linkFolder starts an entry of PATH that names no real folder, and holds the
// gateway's port and secret. MCP clients start their servers with all but a few
// variables removed, and PATH is one that they all keep.
const linkFolder = "/traceforge-gateway/"

func linkEntry(host, secret string) string {
	_, port, _ := net.SplitHostPort(host)
	return linkFolder + port + "/" + secret
}

func (l Link) serve(w http.ResponseWriter, r *http.Request) {
	var call ToolCall
	switch {
	case strings.HasSuffix(r.URL.Path, "/link"):
		_, _ = io.WriteString(w, encode(linkReply{l, l.Tools != nil}))
	case !strings.HasSuffix(r.URL.Path, "/tool") || l.Tools == nil || json.UnmarshalRead(r.Body, &call, rawjson.Lenient) != nil:
		provider.Refuse(w, http.StatusNotFound, "the gateway has no such path")
	default:
		if answer, err := l.Tools(call); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		} else {
			_, _ = io.WriteString(w, encode(answer))
		}
	}
}

// FindLink returns the link to the innermost gateway that path, the value of
// PATH, names. It returns nil if there is none. A gateway that does not answer
// is an error, since a replay's tools would otherwise really run.
func FindLink(ctx context.Context, path string) (*Link, error) {
	for _, entry := range slices.Backward(filepath.SplitList(path)) {
		place, found := strings.CutPrefix(entry, linkFolder)
		if !found {
			continue
		}
		port, secret, _ := strings.Cut(place, "/")
		address := &url.URL{Scheme: "http", Host: net.JoinHostPort("127.0.0.1", port), Path: secret}
		var reply linkReply
		if err := ask(ctx, address.JoinPath("link"), nil, &reply); err != nil {
			return nil, hint.With(fmt.Errorf("reach the gateway of the run or replay that started this proxy: %w", err),
				"if that has ended, take the entry that starts with "+linkFolder+" out of PATH")
		}
		if reply.Replaying {
			reply.Tools = func(call ToolCall) (answer ToolAnswer, err error) {
				err = ask(ctx, address.JoinPath("tool"), call, &answer)
				return answer, err
			}
		}
		return &reply.Link, nil
	}
	return nil, nil
}

func ask(ctx context.Context, address *url.URL, question, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), strings.NewReader(encode(question)))
	if err != nil {
		return errors.Unwrap(err) // without the address, which is secret
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := readAll(response.Body, 0)
		return errors.New(strings.TrimSpace(string(reason)))
	}
	return json.UnmarshalRead(response.Body, answer, rawjson.Lenient)
}
