package logs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/hosts"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
)

// A program is what a text says of a plugin or a host. Any part may be unknown.
type program struct {
	name, version, role string
	line                int
}

// at says which line gave all this.
func (a program) at(line int) program {
	a.line = line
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
	return program{cmp.Or(a.name, b.name), cmp.Or(a.version, b.version), cmp.Or(a.role, b.role), cmp.Or(a.line, b.line)}
}

const versionExpr = `(\d+\.\d+(?:\.\d+)?(?:-[0-9A-Za-z]+(?:[.-][0-9a-z]+)*)?)`

var (
	leadingVersion = compiled(`^` + versionExpr)
	fileVersion    = compiled(`^(.+?)(?:_v` + versionExpr + `.*|\.exe)?$`)
	folderVersion  = compiled(`[/\\]v?` + versionExpr + `[/\\]`)
	pathField      = compiled(`\b(?:path|plugin|plugin_path)=(?:"([^"]+)"|(\S+))`)
	providerAddr   = compiled(`provider\s+\\?"(?:[^"\s]*/)?([\w-]+)\\?"|schema\s+for\s+provider\s+\S*/([\w-]+):`)
)

// pluginIn returns the last plugin that a text names, by the hosts' naming rules.
func pluginIn(text string) (p program) {
	isNameRune := func(r rune) bool { return r == '-' || (r >= 'a' && r <= 'z') || (r >= '0' && r <= '9') }
	for {
		dash := strings.IndexByte(text, '-')
		if dash < 0 {
			return p
		}
		start := strings.LastIndexFunc(text[:dash], func(r rune) bool { return r < 'a' || r > 'z' }) + 1
		rest := strings.TrimLeftFunc(text[dash:], isNameRune)
		name := clip(text[start:len(text)-len(rest)], 90)
		text = rest
		if hosts.OfPlugin(name).Name == "" || strings.HasSuffix(name, "-") || strings.HasSuffix(name, "-plugin-sdk") {
			continue
		}
		next := program{name: strings.Clone(name), role: RolePlugin}
		if strings.HasPrefix(rest, "_v") || strings.HasPrefix(rest, "@v") {
			next.version = leadingVersion.group(clip(rest[2:], 80))
		}
		p = next.fill(p)
	}
}

// pluginAt returns the plugin in a file.
func pluginAt(path string) program {
	folder := strings.LastIndexAny(path, `/\`) + 1
	m, _ := fileVersion.find(path[folder:])
	if m[2] == "" && containsAny(path, "plugins", "providers") {
		m[2] = folderVersion.group(path[:folder])
	}
	return program{name: m[1], version: m[2], role: RolePlugin}
}

// pluginNear returns the plugin that a host's error is about.
func pluginNear(text string) program {
	p := pluginIn(text)
	if p.name == "" && strings.Contains(text, "provider") {
		if name := providerAddr.group(text); name != "" {
			p.name = "terraform-provider-" + name
		}
	}
	p.role = RolePlugin
	return p
}

// blame returns whose trace it is, and that program's module. What a host says
// outranks the frames.
func blame(c *diag.Crash, logged, announced program) (who program, module string) {
	plugin, module := pluginInFrames(c)
	host := hostInFrames(c.Frames)
	switch {
	case logged.name != "":
		return logged.fill(plugin), module
	case announced.role == RolePlugin:
		return announced.fill(plugin), module
	case servesPlugin(c.Frames):
		plugin.role = RolePlugin
	case announced.role == RoleHost:
		return announced.fill(program{name: host.Name}), host.Module
	case host.Name != "":
		return program{name: host.Name, role: RoleHost}, host.Module
	}
	return plugin, module
}

// pluginInFrames returns the plugin whose code is outermost on a stack, and its
// module. One plugin may call into another's code.
func pluginInFrames(c *diag.Crash) (p program, module string) {
	frames := c.Frames
	if c.CreatedBy != nil {
		frames = append(slices.Clip(frames), *c.CreatedBy)
	}
	for _, f := range slices.Backward(frames) {
		pkg := symbol.Package(f.Function)
		p = pluginIn(pkg)
		if pkg == "main" {
			p = pluginIn(f.File)
		}
		if at := strings.LastIndex(pkg, p.name); p.name != "" && at >= 0 {
			end := at + len(p.name)
			major, _, _ := strings.Cut(strings.TrimPrefix(pkg[end:], "/"), "/")
			if symbol.Unversioned("m/"+major) == "m" {
				end = min(len(pkg), end+1+len(major))
			}
			module = pkg[:end]
		}
		if p.name != "" {
			return p.fill(pluginIn(f.File)), module
		}
	}
	return program{}, ""
}

// hostInFrames returns the host whose own code is on a stack.
func hostInFrames(frames []diag.Frame) hosts.Host {
	for _, f := range frames {
		for _, h := range hosts.All {
			rest, ok := strings.CutPrefix(f.Function, h.Module)
			if !ok || h.Module == "" || !strings.HasPrefix(rest, "/") {
				continue
			}
			folder, _, _ := strings.Cut(strings.ReplaceAll(rest[1:], ".", "/"), "/")
			if !slices.Contains(h.Shared, folder) {
				return h
			}
		}
	}
	return hosts.Host{}
}

// servesPlugin reports whether a stack is on the plugin's side of a call.
func servesPlugin(frames []diag.Frame) bool {
	return slices.ContainsFunc(hosts.All, func(h hosts.Host) bool { return len(h.PluginSide) > 0 && hasFunction(frames, h.PluginSide...) })
}
