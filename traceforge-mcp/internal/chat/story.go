package chat

import (
	"slices"

	"github.com/tidwall/gjson"
)

// These are the members in which programs commonly pass an agent its task and
// take back its answer. The last few only wrap a function's arguments.
var (
	taskMembers = []string{
		"task", "question", "query", "user_input", "user_msg", "user_message", "user_prompt", "new_message", "request",
		"input", "prompt", "message", "inputs", "kwargs", "args",
	}
	answerMembers = []string{"answer", "final_output", "response", "result", "raw", "output", "outputs"}
)

// Asked returns the user's request, given what went into an agent: prose, a
// conversation, or the arguments of a function. It is empty if there is none.
func Asked(input string) string { return find(parse(input), User, taskMembers, 0) }

// Answered returns the answer in what came out of an agent, as [Asked] does.
func Answered(output string) string { return find(parse(output), Assistant, answerMembers, 0) }

func find(v value, role Role, members []string, depth int) string {
	if v.Type == gjson.String && depth > 0 {
		v = parse(v.Str)
	}
	if v.Type != gjson.JSON || depth > maxDepth/2 {
		return v.Str
	}
	if text := LastWords((*Pool)(nil).appendMessages(nil, v, role, 0), role); text != "" {
		return text
	}
	o := objectOf(v)
	for _, key := range members {
		if text := find(o.get(key), role, members, depth+1); text != "" {
			return text
		}
	}
	return ""
}

// LastWords returns the text of the last message of a role that has any.
func LastWords(messages []*Message, role Role) string {
	for _, m := range slices.Backward(messages) {
		if m.Role == role && slices.ContainsFunc(m.Parts, is(Text)) {
			return m.Text()
		}
	}
	return ""
}
