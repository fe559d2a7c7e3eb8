package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
)

// session is a connection to the server. After a call has failed, err is set
// and further calls do nothing.
type session struct {
	ctx    context.Context
	client *client.Client
	err    error
}

// arguments are a tool's arguments, as a model would write them.
type arguments map[string]any

func connect(ctx context.Context, server, home string) (*session, error) {
	c, err := client.NewStdioMCPClient(server, nil, "--home", home)
	if err != nil {
		return nil, err
	}
	var hello mcp.InitializeRequest
	hello.Params.ClientInfo = mcp.Implementation{Name: "demo", Version: "0"}
	if _, err := c.Initialize(ctx, hello); err != nil {
		c.Close()
		return nil, err
	}
	return &session{ctx: ctx, client: c}, nil
}

func (s *session) call(tool string, args arguments, reply any) {
	if s.err != nil {
		return
	}
	result, err := s.client.CallTool(s.ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: args}})
	if err != nil {
		s.err = fmt.Errorf("%s: %w", tool, err)
		return
	}
	body := mcp.GetTextFromContent(result.Content[0])
	if s.err = json.Unmarshal([]byte(body), reply); result.IsError {
		s.err = fmt.Errorf("%s: %s", tool, body)
	}
}

// ids are what the writes return.
type ids struct {
	Trace string `json:"trace_id"`
	Span  string `json:"span_id"`
	Event string `json:"event_id"`
}

func (s *session) write(tool string, args arguments) (reply ids) {
	s.call(tool, args, &reply)
	return reply
}
