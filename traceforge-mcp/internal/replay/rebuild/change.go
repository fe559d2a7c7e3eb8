package rebuild

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// Change is what a question is asked with instead. An empty field changes nothing.
type Change struct {
	// Model may start with a company's name and a colon, as in "azure:gpt-5".
	Model  string
	System *string
	// Tools is a JSON array of tools, in any shape that package chat reads.
	Tools    string
	Settings []Setting
}

// With returns q as changed. Only a model of another company's sends it to another host.
func (q Question) With(c Change) (Question, error) {
	var err error
	if c.Model != "" {
		q, err = q.withModel(c.Model)
		if err != nil {
			return Question{}, err
		}
	}
	if c.System != nil {
		q.asks = q.asks.WithSystem(*c.System)
	}
	if c.Tools != "" {
		q.asks, err = q.asks.WithTools(c.Tools)
		if err != nil {
			return Question{}, err
		}
	}
	q.byHand = slices.Concat(q.byHand, c.Settings)
	q = q.withSettingsByHand()
	if q.asks.CallsMCP() {
		return Question{}, errMCP
	}
	return q, nil
}

func (q Question) withModel(name string) (Question, error) {
	company, model := q.route(name)
	if model != q.Model() {
		q.served = ""
	}
	if company == "" || company == q.to.Service() {
		q.asks = q.asks.WithModel(model)
		return q, nil
	}
	to, err := q.env.Named(company)
	if err != nil {
		return Question{}, err
	}
	q.to, q.header = to, nil
	if api := to.API(q.API()); api != q.API() {
		return q.by(api, model)
	}
	q.asks = q.asks.WithModel(model)
	return q, nil
}

// by returns q as it is put to a model by another API.
func (q Question) by(api provider.API, model string) (Question, error) {
	conversation, err := q.asks.Conversation()
	if err != nil {
		return Question{}, err
	}
	return q.written(api, model, conversation)
}

// localTag matches what follows the colon in the name of a local model, such as mistral:7b.
var localTag = lazy.Regexp(`^(latest|instruct|text|v?\d)`)

// route returns the company that a model's name sends q to, or "" if q stays where it
// was, and the model's name there.
func (q Question) route(name string) (company, model string) {
	company, model, _ = strings.Cut(name, ":")
	if provider.IsCompany(company) && model != "" && !localTag().MatchString(model) {
		return company, model
	}
	company, model, _ = strings.Cut(name, "/")
	isRouted := strings.Contains(q.Model(), "/") || q.to.Resells() // whose own names are written so
	if provider.IsCompany(company) && model != "" && !isRouted {
		return company, model
	}
	maker := provider.Maker(name)
	if maker == provider.Maker(q.Model()) || q.to.Hosts(maker) { // whoever served the one serves the other
		return "", name
	}
	return maker, name
}

// Models says which model takes the place of which.
type Models []Replacement

// Replacement puts New in the place of Old, or of every other model if Old is empty.
type Replacement struct{ Old, New string }

// ParseModels reads values of the form OLD=NEW or NEW.
func ParseModels(values []string) (Models, error) {
	var models Models
	for _, value := range values {
		old, name, isPair := strings.Cut(value, "=")
		r := Replacement{strings.TrimSpace(old), strings.TrimSpace(name)}
		if !isPair {
			r = Replacement{New: r.Old}
		}
		if r.New == "" || isPair && r.Old == "" {
			return nil, fmt.Errorf("%q is neither a model nor OLD=NEW", value)
		}
		if slices.ContainsFunc(models, func(other Replacement) bool { return strings.EqualFold(other.Old, r.Old) }) {
			return nil, fmt.Errorf("%q replaces what another value does too", value)
		}
		models = append(models, r)
	}
	return models, nil
}

// For returns the model that takes the place of q's, or "" if none does.
func (m Models) For(q Question) string {
	model := ""
	for _, r := range m {
		switch {
		case r.Old == "" && model == "":
			model = r.New
		case strings.EqualFold(r.Old, q.Model()):
			return r.New
		case r.Replaces(q):
			model = r.New
		}
	}
	return model
}

// snapshot matches what a provider adds to a model's name to say which version answered.
var snapshot = lazy.Regexp(`^([-@](\d{4}-\d\d-\d\d|\d{8}|\d{3,4}|latest))?$`)

// Replaces reports whether r.Old names q's model: as it was asked for or as it answered,
// with or without its date.
func (r Replacement) Replaces(q Question) bool {
	return r.Old != "" && slices.ContainsFunc([]string{q.Model(), q.served}, func(model string) bool {
		rest, found := strings.CutPrefix(strings.ToLower(model), strings.ToLower(r.Old))
		return found && snapshot().MatchString(rest)
	})
}

// Setting is a parameter of a request that the user sets, or takes out if Value is empty.
type Setting struct {
	// Key is a path with dots, or the name that a common setting has in chat completions.
	Key string
	// Value is JSON text.
	Value string
}

var settingKey = lazy.Regexp(`^[A-Za-z_][\w-]*(\.[\w-]+)*$`)

// notSettings holds the members that make a request what it is, or that would make its
// answer one that cannot be read.
var notSettings = []string{"model", "messages", "input", "contents", "stream", "background"}

// ParseSettings reads values of the form KEY=VALUE, and keys to take out. A value that is
// no JSON is a string.
func ParseSettings(set, unset []string) ([]Setting, error) {
	var settings []Setting
	for _, key := range unset {
		settings = append(settings, Setting{Key: strings.TrimSpace(key)})
	}
	for _, pair := range set {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, fmt.Errorf("%q is not KEY=VALUE", pair)
		}
		value = strings.TrimSpace(value)
		if !gjson.Valid(value) && strings.IndexAny(value, "{[") == 0 {
			return nil, fmt.Errorf("the value of %s is not valid JSON", key)
		}
		if !gjson.Valid(value) {
			value = string(gjson.AppendJSONString(nil, value))
		}
		settings = append(settings, Setting{strings.TrimSpace(key), value})
	}
	for _, s := range settings {
		member, _, _ := strings.Cut(s.Key, ".")
		if !settingKey().MatchString(s.Key) {
			return nil, fmt.Errorf("%q is not a name such as temperature or thinking.type", s.Key)
		}
		if slices.Contains(limitNames, s.Key) && s.Value != "" && gjson.Parse(s.Value).Int() <= 0 {
			return nil, errors.New(s.Key + " must be a number above 0")
		}
		if slices.Contains(notSettings, member) {
			return nil, errors.New(member + " is not a setting that can be changed by hand")
		}
	}
	return settings, nil
}

// limitNames holds the names of the limit on an answer's tokens, any of which means the
// one that the model knows.
var limitNames = []string{"max_tokens", "max_completion_tokens", "max_output_tokens"}

func (q Question) withSettingsByHand() Question {
	for _, s := range q.byHand {
		if !slices.Contains(limitNames, s.Key) {
			q.asks = q.asks.WithSetting(s.Key, s.Value)
			continue
		}
		q.asks, q.ownLimit = q.asks.WithLimit(gjson.Parse(s.Value).Int()), false
	}
	return q
}
