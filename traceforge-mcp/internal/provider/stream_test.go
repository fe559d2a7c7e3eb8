package provider

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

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
}

func streamOf(x Exchange) string {
	w := httptest.NewRecorder()
	x.Status = http.StatusOK
	x.Answer(w, Call{API: x.API, Request: `{"stream":true}`})
	return w.Body.String()
}

func TestAStreamAndItsResponseTurnIntoEachOther(t *testing.T) {
	for name, c := range streams {
		t.Run(name, func(t *testing.T) {
			sent := stream(c.events...)
			for _, text := range []string{sent, ": hello\r\n\r\n" + strings.ReplaceAll(sent, "\n", "\r\n"), strings.TrimSpace(sent), streamOf(Exchange{Call: Call{API: c.api}, Response: c.want})} {
				response, err := assemble(Call{API: c.api}, strings.NewReader(text))
				require.NoError(t, err)
				assert.JSONEq(t, c.want, response)
			}
		})
	}
}

func TestAStreamCutAnywhereIsNotWhole(t *testing.T) {
	for name, c := range streams {
		sent := stream(c.events...)
		last := max(strings.LastIndex(sent, `"finish_reason"`), strings.Index(sent, "message_stop"), strings.Index(sent, "response.completed"))
		for size := range last {
			response, err := assemble(Call{API: c.api}, strings.NewReader(sent[:size]))
			require.ErrorIs(t, err, errCutShort, "%s at %d", name, size)
			require.True(t, gjson.Valid(response), response)

			_, err = assemble(Call{API: c.api}, strings.NewReader(streamOf(Exchange{Call: Call{API: c.api}, Response: response, Cut: true})))
			require.ErrorIs(t, err, errCutShort, "the replay of %s at %d", name, size)
		}
	}
}

func TestAnErrorInAStreamIsKeptAndReplayed(t *testing.T) {
	for api, failure := range map[API]string{
		Chat:      `{"error":{"message":"Overloaded"}}`,
		Messages:  `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`,
		Responses: `{"type":"error","code":"busy","message":"Overloaded"}`,
	} {
		response, err := assemble(Call{API: api}, strings.NewReader(stream(failure, chatDone)))
		assert.Error(t, err)
		assert.Equal(t, "Overloaded", Failure(response))
		assert.Contains(t, streamOf(Exchange{Call: Call{API: api}, Response: response, Cut: true}), "Overloaded")
	}
}

func FuzzAssemble(f *testing.F) {
	for _, c := range streams {
		f.Add(stream(c.events...))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for api := range shapes {
			response, _ := assemble(Call{API: api}, strings.NewReader(text))
			require.True(t, gjson.Valid(response), response)
			streamOf(Exchange{Call: Call{API: api}, Response: response})
			streamOf(Exchange{Call: Call{API: api}, Response: text})
		}
	})
}
