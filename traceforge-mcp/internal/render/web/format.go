package web

import (
	"fmt"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/outline"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// brief returns the start of a recorded text, on one line.
func brief(s string) string { return text.Brief(s, briefBytes) }

const briefBytes = 240

// lines returns a recorded text with its line breaks.
func lines(s string) string { return text.Block(strings.ReplaceAll(s, "\r\n", "\n")) }

// count writes a whole number that is not negative, as in "12,345".
func count(n any) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func plural(n any, noun string) string {
	if count(n) == "1" {
		return "1 " + noun
	}
	return count(n) + " " + noun + "s"
}

// money never rounds a cost down to nothing.
func money(c event.Cost) string {
	usd := float64(c) / 1e9
	switch {
	case c == 0:
		return "$0"
	case usd < 0.0001:
		return "<$0.0001"
	case usd < 1:
		return fmt.Sprintf("$%.4f", usd)
	default:
		cents := (c + 5e6) / 1e7
		return fmt.Sprintf("$%s.%02d", count(cents/100), cents%100)
	}
}

// figure is a number to show, and what it leaves out.
type figure struct {
	Value, Lacks string
	// Unknown says that Value is a word, as there is no number.
	Unknown bool
}

// spent describes a cost. What is not known is never shown as free.
func spent(s run.Spend) figure {
	amount := text.Guessed(money(s.Cost), s.Guessed)
	switch {
	case s.Cost > 0 && s.Unpriced > 0:
		return figure{Value: amount, Lacks: "+ " + count(s.Unpriced) + " unpriced"}
	case s.Unpriced > 0:
		return figure{Value: "unpriced", Unknown: true}
	case s.Cost == 0 && s.Tokens == 0:
		return figure{Value: "not recorded", Unknown: true}
	}
	return figure{Value: amount}
}

func tokens(s run.Spend) figure {
	if s.Tokens == 0 {
		return figure{Value: "not recorded", Unknown: true}
	}
	return figure{Value: count(s.Tokens)}
}

// duration rounds as the terminal does.
func duration(d time.Duration) string {
	const day = 24 * time.Hour
	if d > 0 && d < time.Millisecond {
		return "<1 ms"
	}
	switch rounded := text.Round(d); {
	case rounded < time.Second:
		return fmt.Sprintf("%g ms", float64(rounded)/float64(time.Millisecond))
	case rounded < time.Minute:
		return fmt.Sprintf("%g s", float64(rounded)/float64(time.Second))
	case d.Round(time.Second) < time.Hour:
		d = d.Round(time.Second)
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	case d < 2*day:
		d = d.Round(time.Minute)
		return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%d days", d.Round(day)/day)
}

func moment(t time.Time) string  { return t.UTC().Format("2006-01-02 15:04") }
func instant(t time.Time) string { return t.UTC().Format(catalog.TimeLayout) }

// tone returns the style of a status, an outcome or a comparison's verdict.
func tone(status any) outline.Tone {
	switch name := fmt.Sprint(status); name {
	case string(comparison.Passed):
		return outline.Good
	case string(comparison.Changed):
		return outline.Bad
	case catalog.Active:
		return "live"
	default:
		return outline.ToneOf(name)
	}
}

// words writes a name such as "tool_call" as words.
func words(name any) string { return text.Line(strings.ReplaceAll(fmt.Sprint(name), "_", " ")) }

// meaning says how far the events of a channel can be trusted.
func meaning(c event.Channel) string {
	return map[event.Channel]string{
		event.MCP:    "reported by the model itself",
		event.Hook:   "seen by the agent's harness",
		event.OTLP:   "sent by instrumented code",
		event.Proxy:  "seen on the wire to an MCP server",
		event.CLI:    "entered by a person",
		event.Import: "read from a file",

		event.Transcript: "read from the agent's own files",
		event.Gateway:    "seen on the wire as the program ran",
	}[c]
}

// percent writes a share of a whole for an SVG attribute.
func percent(part, whole float64) string {
	if whole <= 0 {
		return "0%"
	}
	return fmt.Sprintf("%.2f%%", 100*min(max(part/whole, 0), 1))
}
