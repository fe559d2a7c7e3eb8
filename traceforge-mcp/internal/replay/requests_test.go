package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/sandbox"
)

const form = "application/x-www-form-urlencoded"

func recorded(request, body, response string) *Request {
	method, address, _ := strings.Cut(request, " ")
	return &Request{HTTP: &gateway.HTTP{Method: method, URL: address, Request: body, Status: 200, Response: response}}
}

func withRequests(requests ...*Request) *Recording {
	return &Recording{Proxied: true, Requests: requests}
}

// liveAPI returns a server's address, and how many requests have reached it.
func liveAPI(t *testing.T) (address string, reached *atomic.Int64) {
	reached = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reached.Add(1)
		_, _ = io.WriteString(w, "live")
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), reached
}

func TestWhatMakesTwoOtherRequestsTheSame(t *testing.T) {
	api, reached := liveAPI(t)
	const parts = "--%[1]s\r\n\r\n12\r\n--%[1]s--"
	for name, c := range map[string]struct {
		recorded, asked   string // a path, a space and a body
		mediaType, ignore string
		same              bool
	}{
		"JSON in another order":  {`/ {"a":1,"b":2}`, `/ {"b":2, "a":1}`, "", "", true},
		"another amount":         {`/ {"amount":12}`, `/ {"amount":249}`, "", "", false},
		"another user":           {`/ {"user":"ada"}`, `/ {"user":"bob"}`, "", "", false},
		"JSON called a form":     {`/ {"a":1,"b":2}`, `/ {"b":2,"a":1}`, form, "", true},
		"another path":           {"/a ", "/b ", "", "", false},
		"a query in any order":   {"/?a=1&b=x+y ", "/?b=x%20y&a=1 ", "", "", true},
		"a repeated field":       {"/?a=1&a=2 ", "/?a=2 ", "", "", false},
		"a form in any order":    {"/ a=1&b=2", "/ b=2&a=1", form, "", true},
		"an ignored field":       {"/?at=1 n=1&a=1", "/?at=2 n=2&a=1", form, "at,n", true},
		"a made-up key":          {"/?key=[REDACTED:credential]&q=1 ", "/?key=none&q=1 ", "", "", true},
		"a key that is no key":   {"/?key=red ", "/?key=blue ", "", "", false},
		"another boundary":       {"/ " + fmt.Sprintf(parts, "boundary"), "/ " + fmt.Sprintf(parts, "f00d"), "multipart/mixed; boundary=f00d", "", true},
		"a secret that was seen": {`/ {"say":"[REDACTED:password]"}`, `/ {"say":"hunter2"}`, "", "", true},
	} {
		var p Player
		var err error
		p.Ignore, err = compare.ParseIgnore([]string{c.ignore})
		require.NoError(t, err)
		path, body, _ := strings.Cut(c.recorded, " ")
		request := recorded("POST http://"+api+path, body, "yes")
		request.RequestType = c.mediaType
		s := newRig(t, p, withRequests(request))
		path, body, _ = strings.Cut(c.asked, " ")
		assert.Equal(t, c.same, s.do("POST http://"+api+path, body, "Content-Type", c.mediaType) == "200 yes", name)
		assert.Equal(t, c.same, s.finish(0).Faithful(), name)
	}
	assert.Zero(t, reached.Load())
}

func TestAResponseComesAgainAsItCame(t *testing.T) {
	api, _ := liveAPI(t)
	image, down, cut := recorded("GET https://"+api+"/image", "", "AP8="), recorded("POST https://"+api+"/down", "", ""), recorded("POST https://"+api+"/cut", "", "ha")
	image.Base64, down.Status, cut.Error = true, 0, "unexpected EOF"
	s := newRig(t, Player{}, withRequests(image, down, cut))
	assert.Equal(t, "200 \x00\xff", s.do("GET "+image.URL, ""))
	assert.Equal(t, "failed", s.do("POST "+down.URL, ""))
	assert.Equal(t, "failed", s.do("POST "+cut.URL, ""))
	assert.True(t, s.finish(0).Faithful())
}

func TestOnlyARequestThatReadsMayBeRepeatedOrLeftOut(t *testing.T) {
	api, _ := liveAPI(t)
	poll, pay := "GET http://"+api+"/job", "POST http://"+api+"/refunds"
	r := withRequests(recorded(poll, "", "wait"), recorded(poll, "", "done"), recorded(pay, "12", "paid"))

	s := newRig(t, Player{}, r)
	assert.Equal(t, []string{"200 wait", "200 done", "200 done"}, []string{s.do(poll, ""), s.do(poll, ""), s.do(poll, "")})
	assert.Equal(t, []Missed{{Name: "request 3 (" + pay + ")"}}, s.finish(0).Unasked)

	s = newRig(t, Player{}, r)
	s.do(pay, "12")
	played := s.finish(0)
	assert.True(t, played.Faithful())
	assert.Contains(t, played.Notes()[0], "did without 2 recorded requests that only read")

	s = newRig(t, Player{}, r)
	s.do(pay, "12")
	assert.Regexp(t, "^400 .*more often than was recorded", s.do(pay, "12"))
	assert.False(t, s.finish(0).Faithful())
}

func TestAProgramThatAsksNothingIsNotFaithful(t *testing.T) {
	r := withRequests(recorded("GET http://shop.example/stock", "", "3"))
	assert.False(t, newRig(t, Player{}, r).finish(0).Faithful())
}

func TestWhatBecomesOfARequestThatTheRecordLacks(t *testing.T) {
	api, reached := liveAPI(t)
	for name, c := range map[string]struct {
		policy                   sandbox.Policy
		recording                Recording
		request                  string
		passed, stopped, departs bool
	}{
		"plain HTTP":            {recording: Recording{Proxied: true}, request: "POST http://API", stopped: true, departs: true},
		"HTTPS":                 {recording: Recording{Proxied: true}, request: "POST https://API", stopped: true, departs: true},
		"an untouched host":     {recording: Recording{Proxied: true, Untouched: []string{api}}, request: "POST https://API", stopped: true},
		"a run from telemetry":  {request: "POST http://API", stopped: true},
		"that run, unsealed":    {policy: sandbox.Policy{Unsealed: true}, request: "POST http://API", passed: true},
		"an allowed host":       {policy: sandbox.Policy{Allow: []string{api}}, recording: Recording{Proxied: true}, request: "POST http://API", passed: true},
		"telemetry":             {recording: Recording{Proxied: true}, request: "POST http://API/api/public/ingestion"},
		"a cloud's credentials": {recording: Recording{Proxied: true}, request: "GET http://API/latest/meta-data/", stopped: true},
	} {
		s := newRig(t, Player{Sandbox: c.policy}, &c.recording)
		s.do(strings.Replace(c.request, "API", api, 1), "")
		played := s.finish(0)
		assert.Equal(t, c.passed, reached.Swap(0) == 1, name)
		assert.Equal(t, c.stopped, strings.Contains(strings.Join(played.Notes(), ""), "--allow "+api), name)
		assert.Equal(t, c.recording.Untouched, played.Untouched, name)
		assert.Equal(t, c.departs, !played.Faithful(), name)
	}
}

func TestACloudsSDKIsGivenMadeUpCredentials(t *testing.T) {
	api, reached := liveAPI(t)
	s := stageOf(t, Player{})
	assert.Contains(t, s.do("POST http://"+api+"/metadata/identity/oauth2/token", ""), `"access_token"`)
	assert.Zero(t, reached.Load())
	assert.True(t, s.finish(0).Faithful())

	assert.Empty(t, s.standInCredentials(nil))
	s = newRig(t, Player{}, withRequests(recorded("GET https://s3.amazonaws.com/claims", "", "")))
	assert.Len(t, s.standInCredentials(nil), 2)
	assert.Empty(t, s.standInCredentials([]string{"AWS_ACCESS_KEY_ID=given"}))
}

func TestAHealthCheckIsNoDeparture(t *testing.T) {
	s := stageOf(t, Player{})
	assert.Equal(t, "200 ", s.do("HEAD "+s.getenv("OPENAI_BASE_URL")+"/api/hello", ""))
	assert.Zero(t, s.finish(0).Refused)
	s = stageOf(t, Player{})
	assert.Regexp(t, "^400 ", s.do("GET "+s.getenv("OPENAI_BASE_URL")+"/files", ""))
}

func TestAProgramFailsOnlyWhereItHadNot(t *testing.T) {
	for codes, fails := range map[[2]int]bool{{0, 0}: false, {0, 3}: true, {3, 4}: false, {3, 0}: false, {0, 143}: false, {143, 1}: true} {
		assert.Equal(t, fails, !newRig(t, Player{}, &Recording{ExitCode: codes[0]}).finish(codes[1]).Faithful(), codes)
	}
}

func TestAFailureIsTriedAgainOnlyIfItWas(t *testing.T) {
	s := stageOf(t, Player{}, seen(asking("Hi"), 500, "{}"), seen(asking("Hi"), 500, "{}"))
	for _, want := range []string{"", "false"} {
		response, err := s.client.Post(s.getenv("OPENAI_BASE_URL")+"/chat/completions", "", strings.NewReader(asking("Hi")))
		require.NoError(t, err)
		response.Body.Close()
		assert.Equal(t, want, response.Header.Get("X-Should-Retry"))
	}
}

const (
	refundCall   = `{"role":"assistant","tool_calls":[{"id":"ID","type":"function","function":{"name":"refund","arguments":"{\"amount\":12}"}}]}`
	refundAnswer = `{"choices":[{"message":` + refundCall + `}]}`
	lastAnswer   = `{"choices":[{"message":{"role":"assistant","content":"Done"}}]}`
)

func afterRefund(id, result string) string {
	return `{"model":"m","messages":[{"role":"user","content":"Hi"},` + strings.Replace(refundCall, "ID", id, 1) +
		`,{"role":"tool","tool_call_id":"` + id + `","content":"` + result + `"}]}`
}

func refundRun(byTelemetry bool) *Recording {
	r := &Recording{Proxied: !byTelemetry, Calls: []*Call{seen(asking("Hi"), 200, refundAnswer), seen(afterRefund("ID", "paid"), 200, lastAnswer)}}
	for _, call := range r.Calls {
		if byTelemetry {
			call.Wire, call.Status = nil, event.OK
		}
	}
	return r
}

func TestAStoppedToolsResultIsPutBack(t *testing.T) {
	api, _ := liveAPI(t)
	for name, c := range map[string]struct {
		stopped, result string
		putBack         bool
	}{
		"it was stopped":                     {"after", "no connection", true},
		"its write was refused":              {"", "attempt to write a readonly database", true},
		"it just gives another result":       {"", "refused", false},
		"something else was stopped earlier": {"before", "refused", false},
	} {
		s := newRig(t, Player{}, refundRun(true))
		stopIf := func(when string) {
			if c.stopped == when {
				s.do("POST http://"+api, "")
			}
		}
		stopIf("before")
		s.ask(provider.Chat, asking("Hi"))
		stopIf("after")
		assert.Equal(t, c.putBack, strings.Contains(s.ask(provider.Chat, afterRefund("other", c.result)), "Done"), name)
		played := s.finish(0)
		notes := strings.Join(played.Notes(), "\n")
		assert.Equal(t, c.putBack, played.Faithful(), name)
		assert.Equal(t, c.putBack, strings.Contains(notes, "the tool refund was stopped"), name)
		assert.Contains(t, notes, "only messages were compared", name)
	}
}

func TestAModelIsAskedWithTheRecordedResultOfAStoppedTool(t *testing.T) {
	api, _ := liveAPI(t)
	r := refundRun(false)
	r.Untouched = []string{api}
	s := newRig(t, Player{Lenient: true}, r)
	s.ask(provider.Chat, asking("Hi"))
	s.do("POST https://"+api, "")
	s.ask(provider.Chat, strings.Replace(afterRefund("ID", "no connection"), `"m"`, `"n"`, 1))
	asked := s.finish(0).Asked[r.Calls[1]]
	assert.Equal(t, strings.Replace(afterRefund("ID", "paid"), `"m"`, `"n"`, 1), asked.Request)
	assert.Len(t, asked.Changes, 1)
}

func TestALiveModelAnswersOnlyWhatTheRecordLacks(t *testing.T) {
	s := newRig(t, Player{Live: func(_ context.Context, asked Asked) (provider.Exchange, error) {
		if strings.Contains(asked.Request, "dear") {
			return provider.Exchange{}, errors.New("the money is spent")
		}
		return provider.Exchange{Call: asked.Call, Status: 200, Response: strings.Replace(lastAnswer, "Done", "Anew", 1)}, nil
	}}, refundRun(false))
	assert.Contains(t, s.ask(provider.Chat, asking("Hi")), "refund")
	assert.Contains(t, s.ask(provider.Chat, afterRefund("ID", "hunter2")), "Anew")
	assert.Contains(t, s.ask(provider.Chat, asking("dear")), "the money is spent")
	played := s.finish(0)
	assert.Equal(t, 1, played.Refused)
	require.Len(t, played.Served.Calls, 2)
	assert.Equal(t, afterRefund("ID", "[REDACTED:password]"), played.Served.Calls[1].Wire.Request)
	assert.Equal(t, "Anew", played.Served.Calls[1].Model.Reply.Of(chat.Text)[0].Text)
}
