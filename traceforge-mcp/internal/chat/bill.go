package chat

import (
	"cmp"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// billedRefusals lists the categories in which Anthropic charges for a refusal
// that came before any output.
var billedRefusals = []string{"bio", "frontier_llm", "reasoning_extraction"}

// Bill reads a response's id, its model and all that it is charged for, and not its reply.
func Bill(body string) Response {
	o := objectOf(parse(body))
	r := Response{ID: o.text("id"), Model: o.text("model")}
	r.readBill(o, o.get("usage"))
	return r
}

// readBill reads all that a response with the given usage object is charged for.
func (r *Response) readBill(body object, usage value) {
	counts := objectOf(usage)
	r.Usage = usageOf(usage)
	r.Tier = cmp.Or(body.text("service_tier"), body.object("serviceTier").text("type"),
		counts.text("service_tier", "serviceTier", "trafficType", "traffic_type"))
	if hour := counts.get("cacheDetails").Get(`#(ttl=="1h").inputTokens`).Int(); hour > 0 { // Bedrock's
		r.Usage.CacheWriteHour = min(hour, r.Usage.CacheWrite)
	}
	if counts.text("speed") == "fast" {
		r.Tier = "fast"
	}
	if counts.text("inference_geo") == "us" {
		r.Tier += event.InUS
	}
	r.readIterations(counts.get("iterations"), body.get("content"))
	if body.text("stop_reason") == "refusal" && !isBilled(r.Usage, body.get("stop_details")) {
		r.Tier = event.Unbilled
	}
	r.countSearches(body)
}

func isBilled(declined event.Usage, refusal value) bool {
	return declined.Output > 0 || slices.Contains(billedRefusals, refusal.Get("category").Str)
}

// readIterations reads Anthropic's list of the times that a model ran. The
// response's own counts are only those of the model that answered.
func (r *Response) readIterations(iterations, content value) {
	if !iterations.IsArray() {
		return
	}
	fallback := iterations.Get(`#(type=="fallback_message").model`).Str
	r.Model, r.FellBack = cmp.Or(fallback, r.Model), fallback != ""
	refusals := content.Get(`#(type=="fallback")#.trigger`).Array() // one for each model that declined
	for iteration := range iterations.Values() {
		kind, named, usage := iteration.Get("type").Str, iteration.Get("model").Str, usageOf(iteration)
		switch {
		case kind == "fallback_message", kind == "message" && (fallback == "" || named == fallback):
			continue
		case kind == "message" && usage.Output == 0:
			if !slices.ContainsFunc(refusals, func(refusal value) bool { return isBilled(usage, refusal) }) {
				continue
			}
		}
		if usage.Total() > 0 {
			r.addExtra(cmp.Or(named, r.Model), usage)
		}
	}
}

// addExtra keeps each piece of work apart, as its size may set its rates, until
// an event can hold no more.
func (r *Response) addExtra(model string, usage event.Usage) {
	model = text.Clip(model, event.MaxName)
	if len(r.Extras) < event.MaxExtras {
		r.Extras = append(r.Extras, event.Extra{Model: model, Usage: usage})
		return
	}
	same := slices.IndexFunc(r.Extras, func(e event.Extra) bool { return e.Model == model })
	extra := &r.Extras[max(same, 0)]
	if same < 0 {
		extra.Model = "" // it now has the work of two models, whose cost is not known
	}
	if sum := extra.Usage.Plus(usage); sum.Valid() {
		extra.Usage = sum
	}
}

// countSearches finds those that OpenAI and Google leave out of the usage.
func (r *Response) countSearches(body object) {
	var searches event.Usage
	if output := body.get("output"); output.IsArray() {
		for item := range output.Values() {
			searches = searches.Plus(Searches(item))
		}
	}
	queries := body.get("candidates").Get("0.groundingMetadata.webSearchQueries.#").Int()
	if strings.Contains(r.Model, "gemini-2") { // which charges by the prompt, and not by the query
		queries = min(queries, 1)
	}
	r.Usage.WebSearches = max(r.Usage.WebSearches, searches.WebSearches, queries)
	r.Usage.FileSearches = searches.FileSearches
}

// Searches returns the fee that an item of OpenAI's Responses API stands for, if any.
func Searches(item value) (u event.Usage) {
	switch kind := item.Get("type").Str; {
	case kind == "file_search_call":
		u.FileSearches = 1
	case kind == "web_search_call" && cmp.Or(item.Get("action.type").Str, "search") == "search": // to open a page is free
		u.WebSearches = 1
	}
	return u
}
