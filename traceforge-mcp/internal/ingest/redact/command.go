package redact

import "strings"

// An option of a program takes a password, in some form.
type option struct {
	flags string // each with a space on either side
	// after, if set, is what the password follows in the value, as in user:password.
	after string
	// attached says that the value must follow the flag with no space.
	attached bool
	// cookies is the flag that takes cookies, if any.
	cookies string
}

// programs gives the options that take a password under a name that does not
// say so. "login" stands for docker login, helm registry login, az login and the like.
var programs = func() map[string]option {
	byName := map[string]option{}
	for names, o := range map[string]option{
		"curl":                         {flags: " -u -U --user --proxy-user ", after: ":", cookies: "-b"},
		"http https xh":                {flags: " -a --auth ", after: ":"},
		"lftp":                         {flags: " -u ", after: ","},
		"smbclient rpcclient":          {flags: " -U --user ", after: "%"},
		"openssl":                      {flags: " -pass -passin -passout ", after: "pass:"},
		"redis-cli valkey-cli":         {flags: " -a --pass "},
		"sqlcmd bcp zip unzip":         {flags: " -P "},
		"mosquitto_pub mosquitto_sub":  {flags: " -P "}, //nolint:misspell // the programs' own spelling
		"ldapsearch ldapadd":           {flags: " -w "},
		"ldapmodify ldapwhoami":        {flags: " -w "},
		"login sshpass cqlsh":          {flags: " -p "},
		"mongo mongosh mongodump":      {flags: " -p "},
		"mongorestore mongoimport":     {flags: " -p "},
		"mysql mysqldump mysqladmin":   {flags: " -p ", attached: true},
		"mariadb mariadb-dump 7z 7za":  {flags: " -p ", attached: true},
		"ssh scp rsync docker kubectl": {}, // in sshpass -p … ssh -p 22, the second is a port
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = o
		}
	}
	return byName
}()

// command follows the words of a command line.
type command struct {
	option  option // of the program that was last named
	expects bool   // the next word is that option's value
}

// next takes a word, and returns the range of the password in it, if any.
func (c *command) next(word string) (start, end int) {
	if !c.expects {
		if start = c.flag(word); start == 0 {
			return 0, 0
		}
	}
	c.expects = false
	return c.password(word, start)
}

// flag takes a word that is no value. If it is a flag with the value attached,
// it returns where that starts.
func (c *command) flag(word string) (value int) {
	if !strings.HasPrefix(word, "-") || len(word) < 2 {
		name := strings.TrimSuffix(word[strings.LastIndexAny(word, `/\`)+1:], ".exe")
		if o, known := programs[name]; known && !strings.Contains(word, "://") {
			c.option = o
		}
		return 0
	}
	has := func(flag string) bool { return c.option.flags != "" && strings.Contains(c.option.flags, " "+flag+" ") }
	long, _, _ := strings.Cut(word, "=")
	switch {
	case has(word),
		c.option.after == ":" && isFlagGroup(word) && has("-"+word[len(word)-1:]):
		c.expects = !c.option.attached
	case has(long):
		return len(long) + 1
	case has(word[:2]):
		return 2
	}
	return 0
}

// password returns the range of the password in a value that starts at start.
func (c *command) password(word string, start int) (_, end int) {
	if c.option.after != "" {
		_, password, _ := strings.Cut(word[start:], c.option.after)
		start = len(word) - len(password)
	} else if strings.Contains(word, ":") && strings.Trim(word[start:], "0123456789:.") == "" {
		return 0, 0 // the ports of a container that has a program's name
	}
	if isPlaceholder(word[start:]) || c.option.after == "" && start == 0 && strings.HasPrefix(word, "-") {
		return 0, 0
	}
	return start, len(word)
}

// findInCommand reads the line that starts at start as a command, or as the list
// of a command's words, and returns where it ends.
func findInCommand(text string, start int) (edits []edit, end int) {
	var c command
	var quote byte // which was opened since the program's name
	for at := start; at < len(text); at++ {
		b := text[at]
		if c.expects && b != ' ' && b != ',' && b != '\t' && (quote == 0 || b != quote) && !continuesAt(text, at) {
			from, to := argument(text, at)
			if start, end := c.next(text[from:to]); start < end {
				edits = append(edits, edit{from + start, from + end, marker("password")})
			}
			if from > at { // it has quotes, of which the last comes next
				quote = text[from-1]
			}
			at = max(at, to-1)
			continue
		}
		switch {
		case b == '\n' && !continues(text[start:at]):
			return edits, at + 1
		case isQuote(b) && c.option.flags != "" && (quote == 0 || quote == b):
			quote ^= b
		case quote == 0 && (b == '|' || b == ';' || b == '&' && !startsAssignment(text, at)): // as in a URL's query
			c = command{}
		case !isBreak(b):
			end := at
			for end < len(text) && !isBreak(text[end]) {
				end++
			}
			if text[at:end] == c.option.cookies {
				found, _ := findCookies(text[:min(end+maxElement, len(text))], end)
				edits = append(edits, found...)
			}
			before := c.option
			value := c.flag(text[at:end])
			quoteFollows := quote == 0 && end < len(text) && isQuote(text[end])
			if value > 0 || c.option.attached && text[at:end] == "-p" && quoteFollows {
				c.expects, end = true, min(at+max(value, 2), end)
			} else if c.option != before { // a quote around the program's name closes here
				for quote = 0; end < len(text) && isQuote(text[end]); {
					end++
				}
			}
			at = end - 1
		}
	}
	return edits, len(text)
}

// argument returns the range of the word at at, without the quotes around it.
func argument(text string, at int) (start, end int) {
	if rest := strings.TrimLeft(text[at:], `\`); rest != "" && isQuote(rest[0]) {
		opened, quote := openingQuote(text, at)
		return opened, closingQuote(text, opened, quote)
	}
	end = until(text, at, " \t\r\n\"'`\\;|")
	if opened, quote := openingQuote(text, end); quote != "" && end > at && text[end-1] == ':' { // as in user:'pass word'
		end = min(closingQuote(text, opened, quote)+len(quote), len(text))
	}
	return at, end
}

// isBreak reports whether c parts the words of a command.
func isBreak(c byte) bool { return c <= ' ' || strings.IndexByte("\"'`,;|&()[]\\", c) >= 0 }

// continues reports whether a line goes on in the next, as one does in a shell.
func continues(line string) bool { return strings.HasSuffix(strings.TrimSuffix(line, "\r"), `\`) }

// continuesAt reports whether text[at] is a part of such a break between lines,
// or escapes a quote that is followed by a comma.
func continuesAt(text string, at int) bool {
	rest := strings.TrimLeft(text[at:min(at+8, len(text))], `\`)
	return strings.IndexAny(rest, "\r\n") == 0 || len(rest) > 1 && text[at] == '\\' && isQuote(rest[0]) && rest[1] == ','
}

// isFlagGroup reports whether a flag is a few one-letter flags in one word, as -sSu is.
func isFlagGroup(word string) bool {
	return word[1] != '-' && len(word) < 8 && skip(word, 1, "") == len(word)
}
