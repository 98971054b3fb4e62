package scrub

import (
	"os"
	"strings"
)

// Home writes "~" for a home folder, which holds its user's name.
func Home(text string) string {
	if !strings.ContainsAny(text, `/\`) {
		return text
	}
	if home, err := os.UserHomeDir(); err == nil {
		home = strings.TrimRight(home, `/\`)
		text = replaceFolder(text, home)
		if strings.Contains(home, `\`) {
			text = replaceFolder(text, strings.ReplaceAll(home, `\`, "/"))
			text = replaceFolder(text, strings.ReplaceAll(home, `\`, `\\`))
		}
	}
	return otherHomes(otherHomes(text, "/home/", unixHome), "Users", usersHome)
}

// otherHomes replaces other people's home folders: in a pasted log, or in the
// paths of the machine that built the program. find is asked about each mark.
func otherHomes(text, mark string, find func(text string, mark int) span) string {
	var b strings.Builder
	done := 0
	for from := 0; ; {
		i := strings.Index(text[from:], mark)
		if i < 0 {
			break
		}
		home := find(text, from+i)
		from += i + len(mark)
		if home.end > from && home.start >= done && startsPath(text, home.start) {
			b.WriteString(text[done:home.start] + "~")
			done, from = home.end, home.end
		}
	}
	if done == 0 {
		return text
	}
	return b.String() + text[done:]
}

func startsPath(text string, i int) bool {
	before := byteAt(text, i-1)
	return (!isWord(before) && noneOf(`.~/\-`)(before)) || strings.HasSuffix(text[:i], "file://")
}

func isUserName(c byte) bool { return continuesWord(c) || oneOf("_.@-")(c) }

// unixHome finds /home/NAME and /var/home/NAME.
func unixHome(text string, mark int) span {
	return span{len(strings.TrimSuffix(text[:mark], "/var")), skip(text, mark+len("/home/"), isUserName)}
}

// usersHome finds /Users/NAME and C:\Users\NAME, and the /c/Users/NAME and
// /mnt/c/Users/NAME by which Unix tools on Windows know the latter.
func usersHome(text string, mark int) span {
	const longestName = 64
	isSlash := oneOf(`/\`)
	start, name := skipBack(text, mark, isSlash), skip(text, mark+len("Users"), isSlash)
	end := skip(text, name, isUserName)
	switch {
	case start == mark || name == mark+len("Users") || end == name:
		return span{}
	case byteAt(text, start-1) == ':' && isLetter(byteAt(text, start-2)) && !isLetter(byteAt(text, start-3)):
		// A name on Windows may hold spaces, so it goes on to the next slash.
		slash := skip(text[:min(len(text), name+longestName)], name, noneOf("/\\\n:\""))
		if isSlash(byteAt(text, slash)) {
			end = slash
		}
		return span{start - len("C:"), end}
	case byteAt(text, start-2) == '/' && isLower(text[start-1]):
		return span{len(strings.TrimSuffix(text[:start-len("/c")], "/mnt")), end}
	}
	return span{mark - 1, end}
}

// replaceFolder leaves "/rootfs" and "/srv/root" alone when folder is "/root".
func replaceFolder(text, folder string) string {
	if len(folder) < 3 || !strings.Contains(text, folder) {
		return text
	}
	var b strings.Builder
	for {
		before, after, found := strings.Cut(text, folder)
		b.WriteString(before)
		switch {
		case !found:
			return b.String()
		case before != "" && isWord(before[len(before)-1]) && !endsInEscape(before),
			after != "" && (isWord(after[0]) || after[0] == '-'):
			b.WriteString(folder)
		default:
			b.WriteByte('~')
		}
		text = after
	}
}

func endsInEscape(s string) bool { return strings.HasSuffix(s, `\n`) || strings.HasSuffix(s, `\t`) }
