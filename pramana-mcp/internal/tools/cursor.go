package tools

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/fit"
)

const cursorArgument = "cursor"

var errBadCursor = errors.New("cursor is not a next_cursor of this tool; " +
	"pass that back unchanged, or leave cursor out to start again")

// cursor carries a whole question and a place in its answer, so it outlives
// the server, and a client need not repeat the other arguments.
type cursor struct {
	Tool     string         `json:"t"`
	Args     arguments      `json:"a,omitempty"`
	Position jsontext.Value `json:"p"`
}

// resume replaces the cursor argument with the question that it carries.
func (c *call) resume() error {
	quoted := c.args[cursorArgument]
	if quoted == nil {
		return nil
	}
	delete(c.args, cursorArgument)
	var from cursor
	decoded, err := base64.RawURLEncoding.AppendDecode(nil, bytes.Trim(quoted, `"`))
	if err != nil || json.Unmarshal(decoded, &from) != nil || from.Tool != c.tool || from.Position == nil {
		return errBadCursor
	}
	for name, value := range c.args {
		if name != "limit" && !bytes.Equal(value, from.Args[name]) {
			return fmt.Errorf("cursor belongs to a call with another %s; "+
				"repeat that call's arguments, or leave cursor out to start again", name)
		}
	}
	for name, value := range from.Args {
		if c.args[name] == nil {
			c.args[name] = value
		}
	}
	c.position = from.Position
	return nil
}

// positionOf returns where the cursor left off: the zero value on a first page.
func positionOf[Position any](c *call) (Position, error) {
	var position Position
	if c.position != nil && json.Unmarshal(c.position, &position) != nil {
		return position, errBadCursor
	}
	return position, nil
}

// from returns the items from offset on. A list may have shrunk since its cursor
// was made.
func from[T any](items []T, offset uint32) []T {
	return items[min(uint64(offset), uint64(len(items))):]
}

func (c *call) cursorAt(position any) string {
	return base64.RawURLEncoding.EncodeToString(fit.JSON(cursor{c.tool, c.args, fit.JSON(position)}))
}

// page returns the room that envelope leaves in a reply, keeping some back for
// the notes so far, a few more, and a cursor.
func (c *call) page(envelope any) *fit.Page {
	return fit.NewPage(envelope, len(fit.JSON(c.notes))+len(c.cursorAt(nil))+1500)
}

// last returns the footer of a reply that leaves nothing out.
func (c *call) last() footer {
	return footer{Notes: c.notes}
}

// more returns the footer of a reply that goes on at position.
func (c *call) more(position any) footer {
	c.notef("There is more: call %s again with next_cursor as cursor.", c.tool)
	return footer{Notes: c.notes, NextCursor: c.cursorAt(position)}
}

// bounded renders a value in at most size bytes.
func bounded[T any](size int) func(T) jsontext.Value {
	return func(v T) jsontext.Value { return fit.Within(v, size) }
}
