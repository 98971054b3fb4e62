package scrub

import (
	"os"
	"strings"

	"github.com/plugsafe/plugsafe/internal/lazy"
)

// anyHome finds other people's home folders too: in a pasted log, or in the
// paths of the machine that built the program.
var anyHome = lazy.Regexp(`(^|[^\w.~/\\-]|file://)(?:` +
	`(?:/mnt)?(?:/[a-z])?/Users/[\w.@-]+|(?:/var)?/home/[\w.@-]+|` +
	`[A-Za-z]:[/\\]+Users[/\\]+(?:[^/\\\n:"]{1,64}([/\\])|[\pL\w.@-]+))`)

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
	if strings.Contains(text, "/home/") || strings.Contains(text, "Users") {
		text = anyHome().ReplaceAllString(text, "$1~$2")
	}
	return text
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
