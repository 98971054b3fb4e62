package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plugsafe/plugsafe/diag"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
)

// A program is a plugin or a host.
type program struct{ name, version string }

// matches reports whether two names may be of one program. The kernel cuts a
// name at 15 bytes.
func (a program) matches(b program) bool {
	const cut = 15
	if strings.HasPrefix(a.name, "packer-") && strings.HasPrefix(b.name, "packer-") { // packer-builder-x is in packer-plugin-x
		return a.name[strings.LastIndexByte(a.name, '-'):] == b.name[strings.LastIndexByte(b.name, '-'):]
	}
	return a.name == "" || b.name == "" || a.name == b.name || strings.HasSuffix(a.name, "-"+b.name) || strings.HasSuffix(b.name, "-"+a.name) ||
		(min(len(a.name), len(b.name)) == cut && a.name[:cut] == b.name[:cut])
}

// fill completes a with what b says of the same program.
func (a program) fill(b program) program {
	if !a.matches(b) {
		return a
	}
	return program{cmp.Or(a.name, b.name), cmp.Or(a.version, b.version)}
}

const (
	versionExpr = `(\d+\.\d+(?:\.\d+)?(?:-[0-9A-Za-z]+(?:[.-][0-9a-z]+)*)?)`
	maxVersions = 500
)

var (
	// pluginName goes by the hosts' naming rules.
	pluginName = compiled(`\b((?:(?:terraform|opentofu)-provi(?:der|sioner)|tflint-ruleset|packer-(?:builder|provisioner|post-processor)|` +
		`nomad-(?:driver|device)|pulumi-resource|(?:packer|vault|openbao|nomad|waypoint|boundary|steampipe)-plugin)-[a-z0-9][a-z0-9-]{0,60})(?:[_@]v` + versionExpr + `)?`)
	fileVersion   = compiled(`^(.+?)(?:_v` + versionExpr + `.*|\.exe)?$`)
	folderVersion = compiled(`[/\\]v?` + versionExpr + `[/\\]`)
	hostRelease   = compiled(`^(Terraform|OpenTofu|TFLint|Packer|Vault|Nomad) (?:(?:v|version:? v?)` + versionExpr + `|encountered)`)
	listedVersion = compiled(`^(?:\+ provider[. ]|Installed |previously-installed |\+ (ruleset)\.)(?:\S*/)?([\w-]+) \(?v?` + versionExpr)
	pathField     = compiled(`\b(?:path|plugin|plugin_path)=(?:"([^"]+)"|(\S+))`)
	providerAddr  = compiled(`provider\s+\\?"(?:[^"\s]*/)?([\w-]+)\\?"|schema\s+for\s+provider\s+\S*/([\w-]+):`)
	rpcFrame      = compiled(`\._[A-Za-z]+_(\w+)_Handler|(?:tf[56]server\.\(\*server\)|\(\*GRPC(?:Provider)?Server\))\.([A-Z]\w+)$`)
)

// pluginIn returns the last plugin that text names.
func pluginIn(text string) (p program) {
	if !strings.Contains(text, "-") {
		return p
	}
	for _, m := range pluginName().FindAllStringSubmatch(text, -1) {
		if !strings.HasSuffix(m[1], "-plugin-sdk") {
			p = program{strings.Clone(m[1]), strings.Clone(m[2])}.fill(p)
		}
	}
	return p
}

// pluginAt returns the plugin in a file.
func pluginAt(path string) program {
	folder := strings.LastIndexAny(path, `/\`) + 1
	m, _ := fileVersion.find(path[folder:])
	p := program{m[1], m[2]}
	if p.version == "" && strings.Contains(path, "plugins") || strings.Contains(path, "providers") {
		p.version = cmp.Or(p.version, folderVersion.group(path[:folder]))
	}
	return p
}

// pluginNear returns the plugin that a host's error is about.
func pluginNear(text string) program {
	if p := pluginIn(text); p.name != "" {
		return p
	}
	if m, ok := providerAddr.find(text); ok {
		return program{name: "terraform-provider-" + m[1] + m[2]}
	}
	return program{}
}

func (p *parser) hostVersion(s spot) {
	if m, ok := hostRelease.find(s.rest()); ok {
		if host := (program{strings.ToLower(m[1]), m[2]}); host.version != "" || p.host.name == "" {
			p.host = host
		}
	}
}

func (p *parser) pluginVersion(s spot) {
	p.noteVersion(s.rest())
	// In the rest of a list, the bullet is taken for a prefix and hides the sign.
	for i := s.index + 1; s.phrase[0] == '+' && i < len(s.lines); i++ {
		at := strings.Index(s.lines[i].Text, s.phrase)
		if at < 0 || at >= s.payloads[i] {
			break
		}
		p.noteVersion(spot{s.page, i, at, s.phrase}.rest())
	}
}

func (p *parser) noteVersion(text string) {
	var plugin program
	if m, ok := listedVersion.find(text); ok && m[1] != "" {
		plugin = program{"tflint-ruleset-" + m[2], m[3]}
	} else if ok {
		plugin = program{"terraform-provider-" + m[2], m[3]}
	} else if m, ok := pathField.find(text); ok {
		plugin = pluginAt(m[1] + m[2])
	}
	if _, listed := p.versions[plugin.name]; plugin.version != "" && (listed || len(p.versions) < maxVersions) {
		p.versions[plugin.name] = plugin.version
	}
}

// versioned adds the version that the text has given for a program so far.
func (p *parser) versioned(who program) program {
	if who.name != "" && who.name == p.host.name {
		return who.fill(p.host)
	}
	return who.fill(program{version: p.versions[who.name]})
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
		if p = pluginIn(pkg); p.name != "" {
			end := strings.LastIndex(pkg, p.name) + len(p.name)
			if major, _, _ := strings.Cut(strings.TrimPrefix(pkg[end:], "/"), "/"); symbol.Unversioned("m/"+major) == "m" {
				end += 1 + len(major)
			}
			return p.fill(pluginIn(f.File)), pkg[:end]
		}
		if pkg == "main" {
			if p = pluginIn(f.File); p.name != "" {
				return p, ""
			}
		}
	}
	return program{}, ""
}

// hostInFrames returns the host that a stack is in, and its module.
func hostInFrames(frames []diag.Frame) (name, module string) {
	for _, f := range frames {
		for _, module := range [...]string{
			"github.com/hashicorp/terraform", "github.com/opentofu/opentofu", "github.com/terraform-linters/tflint",
			"github.com/hashicorp/packer", "github.com/hashicorp/vault", "github.com/hashicorp/nomad",
		} {
			// Plugins import their host's SDK, and old providers its helpers.
			rest, ok := strings.CutPrefix(f.Function, module+"/")
			folder, _, _ := strings.Cut(strings.ReplaceAll(rest, ".", "/"), "/")
			if ok && !slices.Contains([]string{"helper", "plugin", "plugins", "sdk", "api", "builtin"}, folder) {
				return module[strings.LastIndexByte(module, '/')+1:], module
			}
		}
	}
	return "", ""
}

// servesPlugin reports whether a stack is on the plugin's side of a call.
func servesPlugin(frames []diag.Frame) bool {
	return slices.ContainsFunc(frames, func(f diag.Frame) bool {
		return strings.Contains(f.Function, "server.(*server).") || strings.Contains(f.Function, "(*GRPCProviderServer).") ||
			strings.Contains(f.Function, "helper/schema.(*Resource).") || strings.Contains(f.Function, "host2plugin.(*GRPCServer).")
	})
}

func rpcInFrames(frames []diag.Frame) string {
	for _, f := range slices.Backward(frames) {
		if strings.Contains(f.Function, "_Handler") || strings.Contains(f.Function, "erver).") && !strings.HasPrefix(f.Function, "google.") {
			if m, ok := rpcFrame.find(f.Function); ok {
				return m[1] + m[2]
			}
		}
	}
	return ""
}
