package hook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/bom"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

// Config returns the settings with which the agent runs command, a program and
// its arguments, on each event that is worth recording.
func (a Agent) Config(command []string) ([]byte, error) { return a.edit(nil, command, true) }

// Install puts [Agent.Config] into the settings file at path, in place of any
// earlier hook of this program, and reports whether that changed the file. All
// else in it stays as it was written, comments included.
func (a Agent) Install(path string, command []string) (changed bool, err error) {
	return a.editFile(path, command, true)
}

// Uninstall undoes [Agent.Install].
func (a Agent) Uninstall(path string, command []string) (changed bool, err error) {
	return a.editFile(path, command, false)
}

func (a Agent) editFile(path string, command []string, install bool) (changed bool, err error) {
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil { // a link into a folder of dotfiles stays one
			return false, err
		}
	}
	before, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if before, err = bom.Decode(before); err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	after, err := a.edit(before, command, install)
	if err != nil {
		return false, hint.With(fmt.Errorf("%s: %w", path, err), "the file is unchanged; correct it, then run this again")
	}
	if bytes.Equal(before, after) {
		return false, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	if err := atomicfile.WriteBytes(path, after); err != nil {
		return false, err
	}
	return true, os.Chmod(path, mode)
}

// edit returns the text of a settings file with the hook put in, or taken out.
func (a Agent) edit(text []byte, command []string, install bool) ([]byte, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		if !install {
			return text, nil
		}
		text = []byte("{}\n")
	}
	root, err := hujson.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	top, ok := root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("it must hold a JSON object")
	}
	style := styleOf(text)
	if a.flat && install {
		style.member(top, "version", 1, hujson.Int(1))
	}
	if !install && find(top, "hooks") == nil {
		return text, nil
	}
	hooks, ok := style.member(top, "hooks", 1, new(hujson.Object)).(*hujson.Object)
	if !ok {
		return nil, errors.New(`"hooks" must be an object`)
	}

	var missing []string
	if install {
		missing = a.eventNames()
	}
	had := len(hooks.Members)
	hooks.Members = slices.DeleteFunc(hooks.Members, func(m hujson.ObjectMember) bool {
		event := m.Name.Value.(hujson.Literal).String()
		return removeHandlers(m.Value, func(h handler) bool {
			// One that is right stays where it is, since Codex trusts a hook by its place.
			if i := slices.Index(missing, event); i >= 0 && reflect.DeepEqual(h, a.handler(event, command)) {
				missing = slices.Delete(missing, i, i+1)
				return false
			}
			return h.runs(command[0])
		})
	})
	for _, event := range missing {
		list, ok := style.member(hooks, event, 2, new(hujson.Array)).(*hujson.Array)
		if !ok {
			return nil, fmt.Errorf("the hooks for %q must be an array", event)
		}
		if err := style.element(list, 3, a.entry(event, command)); err != nil {
			return nil, err
		}
	}
	if had > 0 && len(hooks.Members) == 0 && !a.flat {
		top.Members = slices.DeleteFunc(top.Members, func(m hujson.ObjectMember) bool { return m.Value.Value == hooks })
		if len(top.Members) == 0 {
			top.AfterExtra = bytes.TrimLeft(top.AfterExtra, " \t\r\n")
		}
	}
	return root.Pack(), nil
}

// removeHandlers takes the unwanted handlers out of a list and the groups in it,
// and reports whether that has emptied the list.
func removeHandlers(value hujson.Value, unwanted func(handler) bool) (emptied bool) {
	list, ok := value.Value.(*hujson.Array)
	if !ok || len(list.Elements) == 0 {
		return false
	}
	list.Elements = slices.DeleteFunc(list.Elements, func(element hujson.Value) bool {
		if group := element.Find("/hooks"); group != nil {
			return removeHandlers(*group, unwanted)
		}
		var h handler
		plain := element.Clone()
		plain.Standardize()
		return json.Unmarshal(plain.Pack(), &h) == nil && unwanted(h)
	})
	return len(list.Elements) == 0
}

// runs reports whether h does nothing but run the hook of this program, from
// wherever it was installed then.
func (h handler) runs(program string) bool {
	line := cmp.Or(h.Command, h.Bash)
	if len(h.Args) > 0 {
		line = shellLine(append([]string{h.Command}, h.Args...))
	}
	const word = `(?:'[^']*'|"[^"]*"|\\.|[^\s'"|&;<>])`
	name := `(?:traceforge-mcp[^\s/\\]*?|` + regexp.QuoteMeta(filepath.Base(program)) + `)`
	ours := regexp.MustCompile(`^(?:& )?` + word + `*?(?:` + name + `|'[^']*` +
		name + `'|"[^"]*` + name + `") hook(?: ` + word + `+)*(?:; exit 0)?$`)
	return ours.MatchString(line)
}

// style is how a settings file is laid out, for what is added to it.
type style struct{ newline, indent string }

func styleOf(text []byte) style {
	s := style{"\n", "  "}
	if bytes.Contains(text, []byte("\r\n")) {
		s.newline = "\r\n"
	}
	if match := regexp.MustCompile(`\n([ \t]+)"`).FindSubmatch(text); match != nil {
		s.indent = string(match[1])
	}
	return s
}

func (s style) line(depth int) hujson.Extra {
	return hujson.Extra(s.newline + strings.Repeat(s.indent, depth))
}

// member returns the value of an object's member, which it first adds if that is missing.
func (s style) member(object *hujson.Object, name string, depth int, initial hujson.ValueTrimmed) hujson.ValueTrimmed {
	if value := find(object, name); value != nil {
		return value.Value
	}
	if len(object.Members) == 0 && len(object.AfterExtra) == 0 {
		object.AfterExtra = s.line(depth - 1)
	}
	object.Members = append(object.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: s.line(depth), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: initial},
	})
	return initial
}

// element adds an entry at the end of a list.
func (s style) element(list *hujson.Array, depth int, e entry) error {
	text, err := json.Marshal(e, jsontext.WithIndentPrefix(strings.Repeat(s.indent, depth)),
		jsontext.WithIndent(s.indent))
	if err != nil {
		return err
	}
	value, err := hujson.Parse(bytes.ReplaceAll(text, []byte("\n"), []byte(s.newline)))
	if len(list.Elements) == 0 && len(list.AfterExtra) == 0 {
		list.AfterExtra = s.line(depth - 1)
	}
	value.BeforeExtra = s.line(depth)
	list.Elements = append(list.Elements, value)
	return err
}

// find returns the value of an object's member, or nil. Of two with one name the
// last counts, as it does for the agents.
func find(object *hujson.Object, name string) *hujson.Value {
	for i, m := range slices.Backward(object.Members) {
		if m.Name.Value.(hujson.Literal).String() == name {
			return &object.Members[i].Value
		}
	}
	return nil
}
