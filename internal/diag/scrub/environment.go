package scrub

import (
	"os"
	"slices"
	"strings"
)

// Environment returns the values of the variables whose names are those of
// secrets. Most plugins get their credentials there.
func Environment() (secrets []string) {
	const shortest = 8 // below it are switches, such as USE_TOKEN=true
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		ends := func(ending string) bool { return strings.HasSuffix(strings.ToUpper(name), ending) }
		if len(value) >= shortest && (SecretKey(name) || slices.ContainsFunc([]string{"_KEY", "_PASS", "_PAT"}, ends)) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}
