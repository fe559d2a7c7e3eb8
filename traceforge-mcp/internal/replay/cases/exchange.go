package cases

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// instructionsMember is where an API has the system prompt, if not among the messages.
// A case shows it as the first message all the same.
var instructionsMember = map[provider.API]string{
	provider.Messages: "system", provider.Converse: "system",
	provider.Responses: "instructions", provider.Gemini: "systemInstruction",
}

type message struct {
	Role    string        `json:"role"`
	Content casefile.JSON `json:"content"`
}

// splitExchange takes the messages out of an exchange's bodies.
func splitExchange(x *provider.Exchange) casefile.Call {
	c := casefile.Call{
		Endpoint: casefile.Endpoint{API: string(x.API), Host: x.Host, Variable: x.Variable, Path: x.Path, Headers: x.Headers},
		Outcome: casefile.Outcome{
			Headers: x.ResponseHeaders, Streamed: x.Streamed, UsageHidden: x.UsageHidden, Queued: x.Queued,
			Error: x.Error, Cut: x.Cut, Dropped: x.Dropped, Missing: x.Missing,
		},
	}
	if x.Status != http.StatusOK {
		c.Status = new(x.Status)
	}
	if request := asJSON(x.Request); request.Kind() == '{' {
		c.History, c.Request = splitRequest(x.API, request)
	} else {
		c.RequestText = x.Request
	}
	if response := asJSON(x.Response); response.Kind() == '{' {
		c.Reply, c.Response = splitResponse(x.API, response)
	} else {
		c.ResponseText = x.Response
	}
	return c
}

func splitRequest(api provider.API, request casefile.JSON) (history []casefile.JSON, rest casefile.JSON) {
	members := rawjson.Members(request)
	if name := instructionsMember[api]; name != "" && members.Get(name) != nil {
		history = append(history, encode(message{"instructions", members.Take(name)}))
	}
	switch messages := gjson.ParseBytes(members.Get(api.HistoryMember())); {
	case messages.Type == gjson.String:
		history = append(history, members.Take(api.HistoryMember()))
	case messages.Get("0").IsObject() && messages.IsArray():
		history = append(history, itemsOf(messages)...)
		members.Take(api.HistoryMember())
	}
	return history, casefile.JSON(members.JSON())
}

func splitResponse(api provider.API, response casefile.JSON) (reply []casefile.JSON, rest casefile.JSON) {
	switch said := gjson.GetBytes(response, api.ReplyPath()); {
	case api == provider.Messages && said.Exists():
		reply = []casefile.JSON{encode(message{"assistant", casefile.JSON(said.Raw)})}
	case api == provider.Responses && said.IsArray():
		reply = itemsOf(said)
	case api != provider.Responses && said.IsObject():
		reply = []casefile.JSON{casefile.JSON(said.Raw)}
	}
	if len(reply) > 0 {
		response, _ = sjson.DeleteBytes(response, api.ReplyPath())
	}
	return reply, response
}

func itemsOf(list gjson.Result) (items []casefile.JSON) {
	for _, item := range list.Array() {
		items = append(items, casefile.JSON(item.Raw))
	}
	return items
}

// joinExchange is the reverse of [splitExchange].
func joinExchange(c casefile.Call) provider.Exchange {
	api, at := provider.API(c.Endpoint.API), c.Endpoint
	x := provider.Exchange{
		Call:   provider.Call{API: api, Host: at.Host, Variable: at.Variable, Path: at.Path, Headers: at.Headers},
		Status: http.StatusOK, ResponseHeaders: c.Headers, Streamed: c.Streamed, UsageHidden: c.UsageHidden, Queued: c.Queued,
		Error: c.Error, Cut: c.Cut, Dropped: c.Dropped, Missing: c.Missing,
	}
	if c.Status != nil {
		x.Status = *c.Status
	}
	x.Request = cmp.Or(c.RequestText, joinRequest(api, c.History, string(c.Request)))
	x.Response = cmp.Or(c.ResponseText, joinResponse(api, c.Reply, string(c.Response)))
	return x
}

func joinRequest(api provider.API, history []casefile.JSON, request string) string {
	if name := instructionsMember[api]; name != "" && len(history) > 0 {
		if first := rawjson.Members(history[0]); first.Text("role") == "instructions" {
			request, history = set(request, name, first.Get("content")), history[1:]
		}
	}
	switch {
	case len(history) == 0:
		return request
	case len(history) == 1 && history[0].Kind() == '"':
		return set(request, api.HistoryMember(), history[0])
	}
	return set(request, api.HistoryMember(), list(history))
}

func joinResponse(api provider.API, reply []casefile.JSON, response string) string {
	switch {
	case len(reply) == 0:
		return response
	case api == provider.Messages:
		return set(response, api.ReplyPath(), rawjson.Members(reply[0]).Get("content"))
	case api == provider.Responses:
		return set(response, api.ReplyPath(), list(reply))
	}
	return set(response, api.ReplyPath(), reply[0])
}

func list(items []casefile.JSON) casefile.JSON {
	var text []byte
	for _, item := range items {
		text = append(append(text, ','), item...)
	}
	return slices.Concat([]byte("["), text[1:], []byte("]"))
}

// set returns an object, which may be "" for an empty one, with a value at a path.
func set(object, path string, value casefile.JSON) string {
	changed, err := sjson.SetRaw(cmp.Or(object, "{}"), path, cmp.Or(string(value), "null"))
	if err != nil {
		return object
	}
	return changed
}
