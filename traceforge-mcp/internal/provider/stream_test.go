package provider

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func stream(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

var streams = map[string]struct {
	api    API
	events []string
	want   string
}{
	"chat with text, parallel calls and usage": {Chat, []string{
		`{"id":"","model":"","choices":[],"prompt_filter_results":[]}`,
		`{"id":"c1","model":"m","usage":null,"obfuscation":"xx","choices":[{"index":0,"delta":{"role":"assistant","content":"","refusal":null},"finish_reason":null}]}`,
		`{"id":"c1","choices":[{"index":0,"delta":{"role":"assistant","content":"Hé"}}]}`,
		`{"id":"c1","choices":[{"index":0,"delta":{"content":"llo","tool_calls":[{"index":0,"id":"a","type":"function","function":{"name":"f","arguments":"{\"n\":"}}]}}]}`,
		`{"id":"c1","choices":[{"index":0,"delta":{"content":null,"tool_calls":[{"index":1,"id":"b","type":"function","function":{"name":"g","arguments":"{}"}}]}}]}`,
		`{"id":"c1","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":"","function":{"arguments":"9007199254740993}"}}]}}]}`,
		`{"id":"c1","choices":[{"index":0,"delta":{},"finish_reason":"tool_calls"}]}`,
		`{"id":"c1","choices":[],"usage":{"prompt_tokens":3,"completion_tokens":4}}`,
		`[DONE]`,
	}, `{"id":"c1","model":"m","object":"chat.completion","prompt_filter_results":[],"usage":{"prompt_tokens":3,"completion_tokens":4},
		"choices":[{"index":0,"finish_reason":"tool_calls","message":{"role":"assistant","content":"Héllo","refusal":null,"tool_calls":[
		{"id":"a","type":"function","function":{"name":"f","arguments":"{\"n\":9007199254740993}"}},
		{"id":"b","type":"function","function":{"name":"g","arguments":"{}"}}]}}]}`},

	"chat from a server that numbers no calls and sends no DONE": {Chat, []string{
		`{"choices":[{"index":0,"delta":{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{"}}]}}]}`,
		`{"choices":[{"index":0,"delta":{"tool_calls":[{"function":{"arguments":"}"}},{"id":"b","function":{"name":"g","arguments":"{}"}}]}}]}`,
		`{"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`,
	}, `{"object":"chat.completion","choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","tool_calls":[
		{"id":"a","function":{"name":"f","arguments":"{}"}},{"id":"b","function":{"name":"g","arguments":"{}"}}]}}]}`},

	"messages with thinking, a citation and tools": {Messages, []string{
		`{"type":"message_start","message":{"id":"m1","type":"message","role":"assistant","model":"m","content":[],"stop_reason":null,"usage":{"input_tokens":5,"output_tokens":1}}}`,
		`{"type":"ping"}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Hm."}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"sig"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"citations_delta","citation":{"cited_text":"x"}}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Hi"}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"t","name":"f","input":{}}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"n\":"}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"\n12.0}"}}`,
		`{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"u","name":"g","input":{}}}`,
		`{"type":"content_block_delta","index":3,"delta":{"type":"input_json_delta","partial_json":""}}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use","stop_sequence":null},"usage":{"input_tokens":null,"output_tokens":9}}`,
		`{"type":"message_stop"}`,
	}, `{"id":"m1","type":"message","role":"assistant","model":"m","stop_reason":"tool_use","stop_sequence":null,"usage":{"input_tokens":5,"output_tokens":9},
		"content":[{"type":"thinking","thinking":"Hm.","signature":"sig"},{"type":"text","text":"Hi","citations":[{"cited_text":"x"}]},
		{"type":"tool_use","id":"t","name":"f","input":{"n":12.0}},{"type":"tool_use","id":"u","name":"g","input":{}}]}`},

	"Responses whose last event does not repeat the items": {Responses, []string{
		`{"type":"response.created","response":{"id":"r","status":"in_progress","output":[],"error":null}}`,
		`{"type":"response.output_item.added","output_index":0,"item":{"id":"i","type":"message","content":[]}}`,
		`{"type":"response.content_part.added","output_index":0,"content_index":0,"part":{"type":"output_text","text":""}}`,
		`{"type":"response.output_text.delta","output_index":0,"content_index":0,"delta":"Hi"}`,
		`{"type":"response.output_item.done","output_index":1,"item":{"id":"j","type":"function_call","name":"f","arguments":"{}"}}`,
		`{"type":"response.completed","response":{"id":"r","status":"completed","output":[],"usage":{"input_tokens":1}}}`,
	}, `{"id":"r","status":"completed","error":null,"usage":{"input_tokens":1},"output":[
		{"id":"i","type":"message","content":[{"type":"output_text","text":"Hi"}]},{"id":"j","type":"function_call","name":"f","arguments":"{}"}]}`},

	"chat whose calls share an index": {Chat, []string{
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"}"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"b","function":{"name":"f","arguments":"["}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"]"}}]}}]}`,
		`{"choices":[{"index":0,"finish_reason":"stop"}]}`,
	}, `{"object":"chat.completion","choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","tool_calls":[
		{"id":"a","function":{"name":"f","arguments":"{}"}},{"id":"b","function":{"name":"f","arguments":"[]"}}]}}]}`},

	"chat with two types of reasoning, and content that is a list and then a string": {Chat, []string{
		`{"choices":[{"delta":{"content":"","reasoning_details":[{"index":0,"type":"reasoning.text","text":"H"}]}}]}`,
		`{"choices":[{"delta":{"reasoning_details":[{"index":0,"type":"reasoning.text","text":"m"}]}}]}`,
		`{"choices":[{"delta":{"reasoning_details":[{"index":0,"type":"reasoning.encrypted","data":"x"}]}}]}`,
		`{"choices":[{"delta":{"content":[{"type":"thinking","thinking":[]}]}}]}`,
		`{"choices":[{"delta":{"content":"H"}}]}`,
		`{"choices":[{"delta":{"content":"i"}}]}`,
		`{"choices":[{"index":0,"finish_reason":"stop"}]}`,
	}, `{"object":"chat.completion","choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant",
		"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"Hi"}],
		"reasoning_details":[{"type":"reasoning.text","text":"Hm"},{"type":"reasoning.encrypted","data":"x"}]}}]}`},

	"messages with a call that another model cuts off, and one that is left unfinished": {Messages, []string{
		`{"type":"message_start","message":{"model":"first","content":[],"stop_sequence":null,"usage":{"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"t","name":"f","input":{}}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"n"}}`,
		`{"type":"content_block_stop","index":0,"incomplete":true}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"fallback","to":{"model":"second"}}}`,
		`{"type":"content_block_stop","index":0,"incomplete":false}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"u","name":"g","input":{}}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"m"}}`,
		`{"type":"content_block_stop","index":1,"incomplete":true}`,
		`{"type":"message_delta","delta":{"stop_reason":"max_tokens"},"context_management":{"applied_edits":[]}}`,
		`{"type":"message_stop"}`,
	}, `{"model":"second","stop_reason":"max_tokens","stop_sequence":null,"usage":{"output_tokens":1},
		"context_management":{"applied_edits":[]},"content":[{"type":"fallback","to":{"model":"second"}}],
		"incomplete_content":[{"type":"tool_use","id":"u","name":"g","input":{},"partial_json":"{\"m"}]}`},

	"Gemini with a thought, words and a signed call": {Gemini, []string{
		`{"candidates":[{"content":{"role":"model","parts":[{"text":"H","thought":true}]}}],"usageMetadata":{"totalTokenCount":1}}`,
		`{"candidates":[{"content":{"role":"model","parts":[{"text":"m","thought":true},{"text":"Hé"}]}}]}`,
		`{"candidates":[{"content":{"role":"model","parts":[{"text":"llo"}]},"groundingMetadata":{"a":1}}]}`,
		`{"candidates":[{"content":{"role":"model","parts":[{"functionCall":{"name":"f","args":{"n":9007199254740993}},"thoughtSignature":"s"}]}}]}`,
		`{"usageMetadata":{"totalTokenCount":9},"candidates":[{"index":0,"content":{"parts":[{"text":""}]},"groundingMetadata":{},"finishReason":"STOP"}]}`,
	}, `{"usageMetadata":{"totalTokenCount":9},"candidates":[{"index":0,"finishReason":"STOP","groundingMetadata":{"a":1},
		"content":{"role":"model","parts":[{"text":"Hm","thought":true},{"text":"Héllo"},
		{"functionCall":{"name":"f","args":{"n":9007199254740993}},"thoughtSignature":"s"}]}}]}`},

	"Gemini with a prompt that is blocked": {Gemini, []string{`{"promptFeedback":{"blockReason":"SAFETY"}}`},
		`{"promptFeedback":{"blockReason":"SAFETY"}}`},

	"Converse with reasoning, a citation and tools": {Converse, []string{
		`{"messageStart":{"role":"assistant","p":"abc"}}`,
		`{"contentBlockDelta":{"contentBlockIndex":0,"delta":{"reasoningContent":{"text":"Hm."}}}}`,
		`{"contentBlockDelta":{"contentBlockIndex":0,"delta":{"reasoningContent":{"signature":"s"}}}}`,
		`{"contentBlockDelta":{"contentBlockIndex":1,"delta":{"text":"H"}}}`,
		`{"contentBlockDelta":{"contentBlockIndex":1,"delta":{"text":"i"}}}`,
		`{"contentBlockDelta":{"contentBlockIndex":1,"delta":{"citation":{"title":"x"}}}}`,
		`{"contentBlockStart":{"contentBlockIndex":2,"start":{"toolUse":{"toolUseId":"t","name":"f"}}}}`,
		`{"contentBlockDelta":{"contentBlockIndex":2,"delta":{"toolUse":{"input":"{\"n\":"}}}}`,
		`{"contentBlockDelta":{"contentBlockIndex":2,"delta":{"toolUse":{"input":"12.0}"}}}}`,
		`{"contentBlockStart":{"contentBlockIndex":3,"start":{"toolUse":{"toolUseId":"u","name":"g"}}}}`,
		`{"contentBlockDelta":{"contentBlockIndex":3,"delta":{"toolUse":{"input":""}}}}`,
		`{"messageStop":{"stopReason":"tool_use"}}`,
		`{"metadata":{"usage":{"totalTokens":9}}}`,
	}, `{"stopReason":"tool_use","usage":{"totalTokens":9},"output":{"message":{"role":"assistant","content":[
		{"reasoningContent":{"reasoningText":{"text":"Hm.","signature":"s"}}},
		{"citationsContent":{"content":[{"text":"Hi"}],"citations":[{"title":"x"}]}},
		{"toolUse":{"toolUseId":"t","name":"f","input":{"n":12.0}}},
		{"toolUse":{"toolUseId":"u","name":"g","input":{},"partial_json":""}}]}}}`},
}

// streaming returns the calls by which an API is asked for a stream, one for each framing.
func streaming(api API) []Call {
	switch api {
	case Gemini:
		return []Call{{API: api, Path: "/models/m:streamGenerateContent?alt=sse"}, {API: api, Path: "/models/m:streamGenerateContent"}}
	case Converse:
		return []Call{{API: api, Path: "/model/m/converse-stream"}}
	}
	return []Call{{API: api, Request: `{"stream":true}`}}
}

// framed returns the stream in which a provider would send some events.
func framed(c Call, data ...string) string {
	var b strings.Builder
	f := shapes[c.API].framing(c)
	for i, event := range data {
		kind := ""
		if c.API == Converse {
			kind = gjson.Get(event, "@keys.0").Str
			event = gjson.Get(event, kind).Raw
		}
		f.write(&b, i, kind, event)
	}
	return b.String() + f.end
}

// replayed returns the stream that a replay makes of a response.
func replayed(c Call, response string, cut bool) string {
	w := httptest.NewRecorder()
	Exchange{Call: c, Status: http.StatusOK, Streamed: true, Response: response, Cut: cut}.Answer(w, c)
	return w.Body.String()
}

func TestAStreamAndItsResponseTurnIntoEachOther(t *testing.T) {
	for name, c := range streams {
		for _, call := range streaming(c.api) {
			t.Run(name, func(t *testing.T) {
				sent := framed(call, c.events...)
				texts := []string{sent, replayed(call, c.want, false)}
				if strings.HasPrefix(sent, "data:") {
					texts = append(texts, ": hello\r\n\r\n"+strings.ReplaceAll(sent, "\n", "\r\n"), strings.TrimSpace(sent))
				}
				for _, text := range texts {
					response, err := assemble(call, strings.NewReader(text))
					require.NoError(t, err)
					assert.JSONEq(t, c.want, response)
				}
			})
		}
	}
}

var lastEvent = regexp.MustCompile(`"finish_reason":"|message_stop|response.completed|finishReason|blockReason|stopReason`)

func TestAStreamCutAnywhereIsNotWhole(t *testing.T) {
	for name, c := range streams {
		for _, call := range streaming(c.api) {
			sent := framed(call, c.events...)
			for size := range lastEvent.FindStringIndex(sent)[0] {
				response, err := assemble(call, strings.NewReader(sent[:size]))
				require.ErrorIs(t, err, errCutShort, "%s at %d", name, size)
				require.True(t, gjson.Valid(response), response)

				_, err = assemble(call, strings.NewReader(replayed(call, response, true)))
				require.ErrorIs(t, err, errCutShort, "the replay of %s at %d", name, size)
			}
		}
	}
}

func TestAnErrorInAStreamIsKeptAndReplayed(t *testing.T) {
	for api, events := range map[API][]string{
		Chat:      {`{"choices":[{"finish_reason":"stop"}]}`, `{"error":{"message":"Overloaded"},"usage":{"total_tokens":3}}`, chatDone},
		Messages:  {`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`},
		Responses: {`{"type":"error","code":"busy","message":"Overloaded"}`},
		Gemini:    {`{"error":{"code":503,"message":"Overloaded"}}`},
		Converse:  {`{"throttlingException":{"message":"Overloaded"}}`},
	} {
		for _, call := range streaming(api) {
			response, err := assemble(call, strings.NewReader(framed(call, events...)))
			assert.Error(t, err, api)
			assert.Equal(t, "Overloaded", Failure(response), api)

			again, err := assemble(call, strings.NewReader(replayed(call, response, true)))
			assert.Error(t, err, api)
			assert.Equal(t, gjson.Get(response, "[error,usage.total_tokens]").Raw, gjson.Get(again, "[error,usage.total_tokens]").Raw)
		}
	}
}

func TestWhatIsNoStreamIsReplayedAsItCame(t *testing.T) {
	for _, c := range []struct {
		api               API
		status            int
		contentType, body string
	}{
		{Chat, 200, "text/html", "<html>Blocked.</html>"},
		{Chat, 200, "application/json", `{"choices":[]}`},
		{Gemini, 429, "application/json", `[{"error":{"message":"Slow down."}}]`},
		{Converse, 400, "application/json", `{"message":"Too long."}`},
	} {
		for _, call := range streaming(c.api) {
			header := http.Header{"Content-Type": {c.contentType}, "X-Amzn-Errortype": {"ValidationException"}}
			x := Exchange{Call: call}
			_ = x.Receive(c.status, header, c.body)
			w := httptest.NewRecorder()
			x.Answer(w, call)
			assert.Equal(t, c.status, w.Code)
			assert.Equal(t, header, w.Header())
			assert.Equal(t, c.body, w.Body.String())
			assert.Equal(t, c.status != 200, Failure(x.Response) != "")
		}
	}
}

func TestUsageIsAskedForAndHidden(t *testing.T) {
	for request, want := range map[string]string{
		`{"stream":true}`:                                         `{"stream":true,"stream_options":{"include_usage":true}}`,
		`{"stream_options":null,"stream":true}`:                   `{"stream_options":{"include_usage":true},"stream":true}`,
		`{"stream":true,"stream_options":{"other":1}}`:            `{"stream":true,"stream_options":{"other":1,"include_usage":true}}`,
		`{"stream":true,"stream_options":{"include_usage":true}}`: "",
		`{"stream":false}`:                                        "",
	} {
		assert.Equal(t, want, Call{API: Chat, Request: request}.AskingForUsage())
		assert.Empty(t, Call{API: Chat, Host: "api.mistral.ai", Request: request}.AskingForUsage())
	}

	for refusal, want := range map[string]bool{
		`{"error":{"message":"Unknown parameter.","param":"stream_options"}}`: true,
		`Bad request`: true,
		`{"error":{"message":"The context is too long."}}`:    false,
		`{"error":{"message":"Invalid.","param":"messages"}}`: false,
	} {
		assert.Equal(t, want, RefusesUsage(http.StatusBadRequest, refusal), refusal)
	}

	const words, usage = `{"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]`, `"usage":{"total_tokens":3}}`
	unasked := stream(words+"}", chatDone)
	for sent, want := range map[string]string{
		stream(words+`,"usage":null}`, `{"choices":[],`+usage, chatDone):                      unasked,
		stream(words+"}", `{"choices":[{"index":0,"delta":{"content":""}}],`+usage, chatDone): unasked,
		stream(words+","+usage, chatDone):                                                     stream(words+","+usage, chatDone),
	} {
		for _, r := range []io.Reader{strings.NewReader(sent), iotest.OneByteReader(strings.NewReader(sent))} {
			filter := NewUsageFilter(r)
			assert.NoError(t, iotest.TestReader(filter, []byte(want)))
			assert.Equal(t, sent != want, filter.Hidden)
		}
	}

	x := Exchange{Call: streaming(Chat)[0], Status: 200, Streamed: true, UsageHidden: true, Response: words + "," + usage}
	for request, shown := range map[string]bool{x.Request: false, x.AskingForUsage(): true} {
		w := httptest.NewRecorder()
		x.Answer(w, Call{API: Chat, Request: request})
		assert.Equal(t, shown, strings.Contains(w.Body.String(), "total_tokens"))
	}
}

func FuzzAssemble(f *testing.F) {
	for _, c := range streams {
		f.Add(strings.Join(c.events, "\n"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for api := range shapes {
			for _, call := range streaming(api) {
				for _, sent := range []string{text, framed(call, strings.Split(text, "\n")...)} {
					response, _ := assemble(call, strings.NewReader(sent))
					require.True(t, gjson.Valid(response), response)
					replayed(call, response, false)
				}
				replayed(call, text, false)
			}
		}
	})
}
