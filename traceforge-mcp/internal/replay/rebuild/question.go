// Package rebuild makes the request that asks a recorded question again: of whoever had
// it, with a change, and as far as the model takes it. Package provider knows each API's form.
package rebuild

import (
	"errors"
	"net/http"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// Question is a request to a model that stands by itself, and where it is sent. Its
// methods leave it as it is.
type Question struct {
	asks   provider.Question
	to     provider.Destination
	header http.Header
	env    provider.Environment
	// served is the model that answered the record, if that is still the one asked.
	served string
	// ownLimit says that the limit on the answer's tokens is not the program's.
	ownLimit bool
	// byHand holds the settings that the user chose.
	byHand []Setting
}

var errMCP = errors.New("it has the provider call MCP tools, which would really run")

// FromWire returns the question of a call that a gateway saw, or says why that cannot be
// asked again. served is the model that answered, and run holds the exchanges of its run.
func FromWire(env provider.Environment, c provider.Call, served string, run []*provider.Exchange) (Question, error) {
	q := Question{env: env, served: served, header: http.Header{}}
	for name, value := range c.Headers {
		q.header.Set(name, value)
	}
	var err error
	q.asks, err = c.Question(run)
	if err != nil {
		return Question{}, err
	}
	if q.asks.CallsMCP() {
		return Question{}, errMCP
	}
	q.to, err = env.Of(c)
	return q, err
}

// FromTelemetry returns the question of a call of which only the conversation was
// recorded, or says what the record lacks for that.
func FromTelemetry(env provider.Environment, o provider.Origin, r chat.Request) (Question, error) {
	if o.Model == "" {
		return Question{}, errors.New("the name of its model was not recorded")
	}
	to, model, err := env.OfTelemetry(o)
	if err != nil {
		return Question{}, err
	}
	return Question{env: env, to: to, served: o.Model}.written(to.API(""), model, r)
}

// written returns q as it asks r of a model by api.
func (q Question) written(api provider.API, model string, r chat.Request) (Question, error) {
	settings := provider.ReadSettings(r.Settings)
	if err := settings.Whole(); err != nil {
		return Question{}, err
	}
	history, err := whole(r.Messages)
	if err != nil {
		return Question{}, err
	}
	q.asks, err = provider.Write(api, model, history, r.Tools, settings)
	if err != nil {
		return Question{}, err
	}
	q.ownLimit = q.ownLimit || settings.Limit == 0 && q.Limit() > 0
	return q, nil
}

// Plain returns a new question to q's model, which has only a system prompt, one
// message and a limit on the answer's tokens.
func (q Question) Plain(system, user string, limit int64) Question {
	history := []chat.Message{
		{Role: chat.System, Parts: []chat.Part{{Kind: chat.Text, Text: system}}},
		{Role: chat.User, Parts: []chat.Part{{Kind: chat.Text, Text: user}}},
	}
	q.asks, _ = provider.Write(q.asks.API, q.Model(), history, nil, provider.Settings{Limit: limit}) // every API takes words
	q.ownLimit, q.byHand = true, nil
	return q
}

// programHeaders holds the headers of a changed program that its request may depend on.
var programHeaders = []string{
	"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Openai-Organization", "Openai-Project",
}

// AsProgram returns q with the credentials that a program sent to a host. They are used if
// q goes there too, and the environment has none.
func (q Question) AsProgram(host string, header http.Header) Question {
	if host != q.Host() {
		return q
	}
	q.header = q.Header()
	for _, name := range programHeaders {
		if values := header.Values(name); values != nil {
			q.header[name] = values
		}
	}
	return q
}

// API returns the API by which q is asked.
func (q Question) API() provider.API { return q.asks.API }

// Body returns the request's JSON.
func (q Question) Body() string { return q.asks.Body }

// Header returns a copy of the headers that go with the body, before it is authorised.
func (q Question) Header() http.Header {
	if q.header == nil {
		return http.Header{}
	}
	return q.header.Clone()
}

// Model returns the name by which the model is asked for.
func (q Question) Model() string { return q.asks.Model }

// PricedAs returns the name under which a price list has the model. That of a deployment
// on Azure is in none.
func (q Question) PricedAs() string {
	if q.to.Service() == "azure" && q.served != "" {
		return q.served
	}
	return q.Model()
}

// System returns the system prompt.
func (q Question) System() string { return q.asks.System() }

// Tier returns the level of service that q asks for, or "".
func (q Question) Tier() string { return q.asks.Tier() }

// Limit returns the most tokens that the answer may have, or 0 if q sets no limit.
func (q Question) Limit() int64 { return q.asks.Limit() }

// MinLimit returns the lowest [Question.Limit] that the provider takes.
func (q Question) MinLimit() int64 { return q.asks.MinLimit() }

// OwnLimit reports whether [Question.Limit] was chosen here, and not by the program. An
// answer that is cut off by such a limit says nothing of the model.
func (q Question) OwnLimit() bool { return q.ownLimit }

// WithLimit returns q with another [Question.Limit].
func (q Question) WithLimit(tokens int64) Question {
	q.asks, q.ownLimit = q.asks.WithLimit(tokens), true
	return q
}

// Host returns the host that is asked.
func (q Question) Host() string { return q.to.Host() }

// Company returns the company whose own host that is, or "".
func (q Question) Company() string { return q.to.Company() }

// Endpoint returns the address that is asked. It may hold a key.
func (q Question) Endpoint() string { return q.to.Endpoint(q.asks) }

// Authorize adds the credentials to a request for q, or says which are missing.
func (q Question) Authorize(r *http.Request) error { return q.to.Authorize(r, q.asks) }

// WithoutKeys replaces in a text the credentials that q may be sent with.
func (q Question) WithoutKeys(text string) string { return q.env.WithoutKeys(q.header).Replace(text) }
