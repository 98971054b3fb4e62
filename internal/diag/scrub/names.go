package scrub

import (
	"encoding/json"
	"net/url"
	"os"
	"slices"
	"strings"
)

var (
	secretEndings = strings.Fields("password passwd passphrase secret token credential credentials")
	keyKinds      = strings.Fields("api access account private secret") // before "key"
)

// SecretKey reports whether a name, such as "db_password", is surely that of a
// secret. It is strict enough to use on any word of a message.
func SecretKey(name string) bool {
	if endsWith(name, "key") {
		return endsWithAny(strings.TrimRight(name[:len(name)-len("key")], "_-"), keyKinds)
	}
	return endsWithAny(name, secretEndings)
}

func endsWithAny(text string, suffixes []string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return endsWith(text, suffix) })
}

// What a setting holds is told by the last word of its name: "token_url" is a URL.
var (
	// formWords say only how a value is written, so the word before them counts.
	// Digits at a word's end are left out, as those of "base64" are.
	formWords = strings.Fields("json base b pem hex hash data value content string raw wo")
	// credentialWords add to the names of SecretKey.
	credentialWords = strings.Fields("key pass pwd pat pin psk otp jwt auth authorization cred cookie dsn connection")
	// placeWords name where a program works, and how. They are for its messages.
	placeWords = strings.Fields(`region zone location cloud environment host hostname server domain address addr port
		endpoint url uri proxy scheme protocol version file path dir directory home profile mode level format timeout`)
)

// subject returns a name without the words that only say how it is written, and
// the last word of that. Words end at "_" or "-".
func subject(name string) (rest, last string) {
	for {
		name = name[:skipBack(name, len(name), func(c byte) bool { return !isLetter(c) })]
		start := skipBack(name, len(name), isAlnum)
		if start == 0 || !isListed(name[start:], formWords) {
			return name, name[start:]
		}
		name = name[:start]
	}
}

// isListed reports whether a word, or its singular, is in a list, in any case.
func isListed(word string, list []string) bool {
	first := lower(byteAt(word, 0))
	for _, listed := range list {
		if listed[0] != first || len(word) < len(listed) {
			continue
		}
		if ending := word[len(listed):]; endsWith(word[:len(listed)], listed) && (ending == "" || strings.EqualFold(ending, "s")) {
			return true
		}
	}
	return false
}

// CredentialName reports whether a setting, such as an attribute or a variable,
// is named like a credential. It takes more names for one than SecretKey does.
func CredentialName(name string) bool {
	rest, last := subject(name)
	switch {
	case SecretKey(rest), endsWith(rest, "s") && SecretKey(rest[:len(rest)-1]):
		return true
	case strings.EqualFold(last, "key"): // alone it is a tag's, or an object's in a bucket
		return rest != last && !endsWith(rest, "public_key")
	}
	return name != "PWD" && isListed(last, credentialWords)
}

// Credentials returns the secrets in a setting that nobody has marked: all of it
// if it is named like a credential, or else those that a URL or a JSON document
// in it holds.
func Credentials(name, value string) []string { return credentials(nil, name, value, false, 0) }

// PossibleCredentials is Credentials for a place where credentials are expected,
// such as a provider's configuration. There every string is taken for one, unless
// it says where or how to work, as a region or an endpoint's host does.
func PossibleCredentials(name, value string) []string { return credentials(nil, name, value, true, 0) }

func credentials(found []string, name, value string, expected bool, depth int) []string {
	const shortest, maxDepth = 4, 3
	value = strings.TrimSpace(value)
	named := CredentialName(name)
	if strings.HasPrefix(value, "{") && depth < maxDepth {
		var document any
		if json.Unmarshal([]byte(value), &document) == nil {
			eachString(name, document, func(name, field string) {
				found = credentials(found, name, field, expected || named, depth+1)
			})
			return found
		}
	}
	switch {
	case strings.Contains(value, "://") && !has(value, isSpace):
		return append(found, inURL(value, named)...)
	case isSwitch(value), (named || expected) && isPath(value):
		return found
	case named:
		return append(found, value)
	case !expected || len(value) < shortest:
		return found
	}
	if _, last := subject(name); isListed(last, placeWords) {
		return append(found, inURL("//"+value, false)...) // such as user:password@host
	}
	return append(found, value)
}

// eachString calls found with each string of a JSON document, and its field's name.
func eachString(name string, value any, found func(name, value string)) {
	switch v := value.(type) {
	case string:
		found(name, v)
	case []any:
		for _, element := range v {
			eachString(name, element, found)
		}
	case map[string]any:
		for name, member := range v {
			eachString(name, member, found)
		}
	}
}

// inURL returns the parts of a URL that can be a credential: who logs in, the
// query's values, and a step of the path that looks generated, as a webhook's does.
// If the whole URL is a credential, that is all but its scheme and host.
func inURL(address string, whole bool) (found []string) {
	_, rest, _ := strings.Cut(address, "//")
	// url.Parse fails on just those passwords that end up in its error.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		user, password, _ := strings.Cut(rest[:at], ":")
		found, rest = append(found, user, password), rest[at+1:]
	}
	rest = rest[skip(rest, 0, noneOf("/?")):]
	if whole {
		return append(found, strings.TrimLeft(rest, "/?"))
	}
	path, query, _ := strings.Cut(rest, "?")
	for _, step := range strings.Split(path, "/") {
		if Generated(step) != step {
			found = append(found, step)
		}
	}
	parameters, _ := url.ParseQuery(query) // it returns those that it could read
	for name, values := range parameters {
		for _, value := range values {
			if CredentialName(name) || Generated(value) != value {
				found = append(found, value)
			}
		}
	}
	return found
}

func isSwitch(value string) bool {
	return value == "" || (len(value) <= len("false") && slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "0", "1"}, strings.ToLower(value)))
}

// isPath reports whether a value names a place on this machine. A key in base64
// can start with a slash too, so the path's first folder must exist.
func isPath(value string) bool {
	if strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") || strings.HasPrefix(value, "~/") {
		return true
	}
	root := 1
	if strings.HasPrefix(value[min(1, len(value)):], `:\`) {
		root = len(`C:\`)
	} else if byteAt(value, 0) != '/' {
		return false
	}
	end := skip(value, root, noneOf(`/\`))
	_, err := os.Stat(value[:end])
	return end > root && err == nil
}
