package logs

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/internal/diag/hosts"
)

// A program is what a text says of a plugin or a host. Any part may be unknown.
type program struct {
	name, version, role string
	// lines are those that give each part.
	lines struct{ name, version, role int }
}

// at says which line gives the parts that have no line yet.
func (a program) at(line int) program {
	a.lines.name = cmp.Or(a.lines.name, line)
	a.lines.version = cmp.Or(a.lines.version, line)
	a.lines.role = cmp.Or(a.lines.role, line)
	return a
}

// matches reports whether two names may be of one program.
func (a program) matches(b program) bool {
	const cut = 15 // the kernel keeps this much of a name
	short, long := a.name, b.name
	if len(short) > len(long) {
		short, long = long, short
	}
	switch {
	case short == "", short == long, strings.HasSuffix(long, "-"+short):
		return true
	case strings.HasPrefix(short, "packer-") && strings.HasPrefix(long, "packer-"): // packer-builder-x is in packer-plugin-x
		return strings.HasSuffix(long, short[strings.LastIndexByte(short, '-'):])
	}
	return len(short) == cut && strings.HasPrefix(long, short)
}

// fill completes a with what b says, if that may be the same program.
func (a program) fill(b program) program {
	if !a.matches(b) {
		return a
	}
	if a.name == "" || strings.HasSuffix(b.name, "-"+a.name) { // a log may give only the end of a name
		a.name, a.lines.name = b.name, b.lines.name
	}
	if a.version == "" {
		a.version, a.lines.version = b.version, b.lines.version
	}
	if a.role == "" {
		a.role, a.lines.role = b.role, b.lines.role
	}
	return a
}

const versionExpr = `(\d+\.\d+(?:\.\d+)?(?:-[0-9A-Za-z]+(?:[.-][0-9a-z]+)*)?)`

var (
	leadingVersion = compiled(`^` + versionExpr)
	fileVersion    = compiled(`(?:_v?|-v)` + versionExpr)
	pluginFolder   = compiled(`plugins[\w-]*[/\\]([\w.-]+)[/\\](?:server[/\\])?(?:dist[/\\])?$`)
	folderVersion  = compiled(`[/\\]v?` + versionExpr + `[/\\]`)
	pathField      = compiled(`(?:\b(?:path|plugin|plugin_path)=|[a-z]Path=|\bPath: )(?:"([^"]+)"|(\S+))`)
	packerPart     = compiled(`initializing (builder|provisioner|post-processor) '([\w-]+)'`)
	providerAddr   = compiled(`provider\s+\\?"(?:[^"\s]*/)?([\w-]+)\\?"|schema\s+for\s+provider\s+\S*/([\w-]+):|\* provider\.([\w-]+)`)
)

// pluginsIn yields the plugins that a text names, by the hosts' naming rules.
func pluginsIn(text string) iter.Seq[program] {
	isNameRune := func(r rune) bool { return strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789-", r) }
	return func(yield func(program) bool) {
		for dash := strings.IndexByte(text, '-'); dash >= 0; dash = strings.IndexByte(text, '-') {
			start := strings.LastIndexFunc(text[:dash], func(r rune) bool { return r < 'a' || r > 'z' }) + 1
			rest := strings.TrimLeftFunc(text[dash:], isNameRune)
			end := len(text) - len(rest)
			// In "name-v3.0.0", the letters of a name run on to the version's first dot.
			lastDash := strings.LastIndexByte(text[:end], '-')
			if strings.HasPrefix(text[lastDash:], "-v") && leadingVersion.group(clip(text[lastDash+2:], 80)) != "" {
				end, rest = lastDash, text[lastDash:]
			}
			name := clip(text[start:end], 90)
			text = strings.TrimPrefix(rest, "-")
			if hosts.OfPlugin(name).Name == "" || strings.HasSuffix(name, "-") || strings.HasSuffix(name, "-plugin-sdk") {
				continue
			}
			found := program{name: strings.Clone(name), role: RolePlugin}
			hasVersion := len(rest) > 2 && strings.ContainsRune("_@-", rune(rest[0])) && rest[1] == 'v'
			if hasVersion {
				found.version = leadingVersion.group(clip(rest[2:], 80))
			}
			if !yield(found) {
				return
			}
		}
	}
}

// pluginIn returns the last of them.
func pluginIn(text string) (last program) {
	for found := range pluginsIn(text) {
		last = found.fill(last)
	}
	return last
}

// addPlugin notes a plugin whose start or end the text shows.
func (p *parser) addPlugin(who program) {
	isHost := hosts.Named(who.name).Name != "" && !strings.Contains(who.name, "-") // a host runs itself for its built-in plugins
	if !isHost {
		p.plugins = addNew(p.plugins, who.name)
	}
}

// pluginsNamed returns the plugins that the text shows the start, the end or the version of,
// or names in its opening.
func (p *parser) pluginsNamed() []string {
	named := slices.Clone(p.plugins)
	for found := range pluginsIn(p.opening.String() + " " + strings.Join(slices.Collect(maps.Keys(p.versions)), " ")) {
		named = addNew(named, found.name)
	}
	return named
}

// pluginAt returns the plugin in a file.
func pluginAt(path string) program {
	cut := strings.LastIndexAny(path, `/\`) + 1
	folder, found := path[:cut], program{name: strings.TrimSuffix(path[cut:], ".exe"), role: RolePlugin}
	at := fileVersion().FindStringSubmatchIndex(found.name)
	if at != nil && at[0] > 0 {
		found.name, found.version = found.name[:at[0]], found.name[at[2]:at[3]]
	} else if containsAny(folder, "plugins", "providers") {
		found.version = folderVersion.group(folder)
	}
	// Grafana and Mattermost keep a plugin's files for all platforms in a folder with its name.
	if hosts.OfPlugin(found.name).Name == "" && containsAny(found.name, "linux", "darwin", "windows") {
		found.name = cmp.Or(pluginFolder.group(folder), found.name)
	}
	found.name, found.version = strings.Clone(found.name), strings.Clone(found.version)
	return found
}

// orFile returns the plugin in a file, unless a has the better name. Grafana's and
// Mattermost's plugins are logged by an ID, and their files are all named alike.
func (a program) orFile(path string) program {
	file := pluginAt(path)
	if path != "" && (a.name == "" || hosts.OfPlugin(file.name).Name != "") {
		return file
	}
	return a
}

// pluginNear returns the plugin that a host's error is about.
func pluginNear(text string) program {
	p := pluginIn(text)
	if p.name == "" && strings.Contains(text, "provider") {
		if name := providerAddr.group(text); name != "" {
			p.name = "terraform-provider-" + name
		}
	}
	if m, ok := packerPart.find(text); ok && p.name == "" {
		p.name = "packer-" + m[1] + "-" + m[2]
	}
	p.role = RolePlugin
	return p
}

// These follow one of a host's PluginKeys. Only a dash tells the end of a plugin's
// logger's name from those of the host's own loggers.
var (
	pluginID     = compiled(`^[ "]*([\w.-]+)`)
	pluginLogger = compiled(`^(\w+-[\w-]+)`)
)

// pluginLogged returns the plugin that a log line's prefix and fields name.
func (p *parser) pluginLogged(prefix, fields string) program {
	if who := pluginIn(prefix); who.name != "" {
		return who
	}
	text := " " + prefix + " " + fields
	for i := range hosts.All {
		h := &hosts.All[i]
		if h.CommonKeys && p.host != h.Name {
			continue
		}
		for _, key := range h.PluginKeys {
			_, value, _ := strings.Cut(text, key)
			id := pluginID
			if strings.HasSuffix(key, ".") {
				id = pluginLogger
			}
			if value != "" && id.group(value) != "" {
				p.host = h.Name
				return program{name: id.group(value), role: RolePlugin}
			}
		}
	}
	return program{}
}
