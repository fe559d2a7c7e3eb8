package redact

import "strings"

// urlPassword matches the password in scheme://user:password@host, though it
// may hold a slash or an at sign that should have been escaped.
func urlPassword(text string, at, after int) (int, int, bool) {
	end := after
	for end < len(text) && !endsURL[text[end]] && (text[end] != ':' || !strings.HasPrefix(text[end:], "://")) {
		end++
	}
	url := text[after:end]
	if !strings.Contains(url, "@") {
		return after, after, false
	}
	authority := url[:until(url, 0, "/")]
	user, _, found := strings.Cut(authority, ":")
	name, _, _ := strings.Cut(user, "@")
	if token.covers(name) && !isPhrase(name) && strings.Contains(authority, "@") &&
		(name != user || strings.HasPrefix(url[len(name):], ":@") ||
			strings.HasPrefix(url[len(name):], ":x-oauth-basic@")) {
		return after, after + len(name), true // a token in the user's place
	}
	if !found || strings.ContainsAny(user, "?#[") {
		return after, after, false
	}

	rest := url[len(user)+1:]
	password := rest[:hostSign(rest)]
	web := strings.HasSuffix(text[:at], "http") ||
		strings.HasSuffix(text[:at], "https") || strings.HasSuffix(text[:at], "ws")
	if isPlaceholder(password) ||
		startsWithPort(password, web || user == "localhost" || strings.ContainsAny(user, ".@")) {
		return after, after, false
	}
	start := after + len(user) + 1
	return start, start + len(password), true
}

var endsURL = [256]bool{
	' ': true, '\t': true, '\r': true, '\n': true, '"': true, '`': true, '<': true, '>': true, '\\': true,
}

// hostSign returns where the at sign that comes before the host is, in what
// follows a URL's user, or 0. That is the last one before the path, unless only
// a later one is followed by something like a host's full name.
func hostSign(rest string) int {
	sign := strings.LastIndexByte(rest[:until(rest, 0, "/")], '@')
	for at := max(sign, 0); at < len(rest); at++ {
		if rest[at] != '@' {
			continue
		}
		end := skip(rest, at+1, "-_.:[]")
		host := rest[at+1 : end]
		if (host == "localhost" || strings.ContainsAny(host, ".:")) && !strings.HasPrefix(rest[end:], "@") {
			return at
		}
	}
	if sign < 0 {
		sign = strings.LastIndexByte(rest, '@')
	}
	return max(sign, 0)
}

// startsWithPort tells a port and a path from a password, in the likes of
// http://host:80/users/a@b. Digits and a slash may be either, so they are a port
// only if what comes before them is likely to be a host.
func startsWithPort(password string, afterHost bool) bool {
	port := password[:until(password, 0, "/?,'")]
	if port == password {
		return false
	}
	if port != "" && strings.Trim(port, "0123456789") == "" && len(port) <= 5 {
		return afterHost || password[len(port)] != '/' || strings.ContainsAny(password, "?=")
	}
	standsForPort := port != "" && isPlaceholder(port) || strings.EqualFold(port, "port") || port == "%d"
	return standsForPort || afterHost && strings.HasSuffix(password, "/")
}

// mysqlPassword matches the password in user:password@tcp(host), which is how
// Go's driver for MySQL is given one.
func mysqlPassword(text string, at, _ int) (int, int, bool) {
	before := text[max(0, at-maxWord):at]
	word := before[strings.LastIndexAny(before, " \t\r\n\"'`")+1:]
	if _, rest, found := strings.Cut(word, "://"); found {
		word = rest
	}
	_, password, _ := strings.Cut(word, ":")
	return at - len(password), at, !isPlaceholder(password)
}

// oraclePassword matches the password in user/password@database.
func oraclePassword(text string, _, after int) (int, int, bool) {
	for strings.HasPrefix(text[after:], "-") { // sqlplus's options
		after = min(until(text, after, " ")+1, len(text))
	}
	user := skip(text, after, "_$#")
	if user == after || !strings.HasPrefix(text[user:], "/") {
		return user, user, false
	}
	end := until(text, user, "@ \t\r\n\"'`\\")
	return user + 1, end, !isPlaceholder(text[user+1 : end])
}

// sqlPassword matches the string in IDENTIFIED BY '…', and in PASSWORD '…' where
// a statement gives it to a user or a role.
func sqlPassword(text string, at, after int) (int, int, bool) {
	before := strings.ToLower(text[max(0, at-maxName):at])
	stated := text[at]|0x20 == 'i' || strings.HasSuffix(before, " with ") ||
		strings.HasSuffix(before, " ") && (strings.Contains(before, "create ") || strings.Contains(before, "alter ")) &&
			(strings.Contains(before, " user ") || strings.Contains(before, " role "))
	if !stated {
		return after, after, false
	}
	end := closingQuote(text, after, "'")
	return after, end, !isPlaceholder(text[after:end])
}

// netrcPassword matches the last word of machine HOST login USER password WORD.
func netrcPassword(text string, _, after int) (int, int, bool) {
	start, end := after, after
	for _, keyword := range [...]string{"", "login", "", "password", ""} {
		start = len(text) - len(strings.TrimLeft(text[end:], " \t\r\n"))
		if keyword != "" { // which may follow a line's number
			start = len(text) - len(strings.TrimLeft(text[start:], digits+" \t:|→-"))
		}
		end = until(text, start, " \t\r\n\"'\\")
		if keyword != "" && text[start:end] != keyword {
			return start, start, false
		}
	}
	return start, end, !isPlaceholder(text[start:end])
}
