package catalog

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// setNumbers gives each number in a struct a value of its own.
func setNumbers(v reflect.Value, next *int64) {
	for _, field := range v.Fields() {
		if field.Kind() == reflect.Struct {
			setNumbers(field, next)
		} else {
			*next *= -3
			field.SetInt(*next)
		}
	}
}

func TestARowKeepsEveryCount(t *testing.T) {
	var counts run.Counts
	setNumbers(reflect.ValueOf(&counts).Elem(), new(int64(1)))
	when := time.Date(2026, 10, 15, 1, 2, 3, 4, time.UTC)
	want := Summary{ID: "id", Figures: run.Figures{
		Agent: "a", Started: when, Latest: when.Add(time.Hour), Undated: true, Senders: []string{"", "a"},
		Subtotals: []run.Subtotal{{Group: run.Group{Time: when, Agent: "a", Tool: "t"}, Counts: counts}, {Group: run.Group{Model: "m"}}},
	}, Story: run.Story{
		Release: "1.5", Scores: []run.Score{{Name: "n", Value: new(0.25)}, {Label: "bad"}},
		Verdicts: []event.Status{event.Rejected}, Repeat: run.Repeat{Times: 7},
	}}
	packed := want.encodeRow()
	for n := range len(packed) + 1 {
		var got Summary
		c := codec{reading: true, bytes: packed[:n], names: []string{""}}
		c.row(&got)
		assert.Equal(t, n < len(packed), c.short, "%d bytes", n)
		if !c.short {
			assert.Equal(t, want, got)
		}
	}
}
