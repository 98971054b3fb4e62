// Package hosts is the one table of the programs that run go-plugin plugins:
// their names, their plugins' names, and how they print a failure.
//
// To teach plugsafe a new host, add an entry to [All] and a log of that host to
// the samples in diag/explain/testdata. Only Name is required.
package hosts

import (
	"slices"
	"strings"
)

// A Host is a program that runs plugins, or that runs another host.
type Host struct {
	// Name is the name in a crash's Build and scopes, and Title the one in prose.
	Name, Title string
	// Command is the name of its executable, where that is not Name.
	Command string
	// Module is its import path, without a major version. Shared lists the folders
	// in it that its plugins import too, and so say nothing of whose a stack is.
	Module string
	Shared []string
	// Plugins are the words with which its plugins' names start.
	Plugins []string
	// PluginSide are parts of the names of functions that only its plugins run.
	PluginSide []string
	// Versions are the words that it prints straight before its own version.
	Versions []string
	// Signs are other phrases that only it prints.
	Signs []string
	// AfterCrash is what it prints below a trace of its own.
	AfterCrash string

	// DebugLog is the setting that turns its debug log on.
	DebugLog string
	// WhenSilent is advice for a run that printed nothing, and in which nothing failed.
	WhenSilent string
	// LogVariables put its plugins' stderr into its log, when any of them is set.
	LogVariables []string
	// HidesStderrFrom is its first version that shows a plugin's trace only in that
	// log: "0" if all do so, and "" if none does.
	HidesStderrFrom string
}

// The names of the hosts that plugsafe has adapters for.
const (
	Terraform = "terraform"
	OpenTofu  = "opentofu"
	TFLint    = "tflint"
)

var providerSide = []string{"server.(*server).", "(*GRPCProviderServer).", "helper/schema.(*Resource)."}

// All is the table. Where hosts share a sort of plugin, the first is the usual one.
var All = []Host{
	{
		Name: Terraform, Title: "Terraform", Module: "github.com/hashicorp/terraform", Shared: []string{"helper", "plugin", "builtin"},
		Plugins: []string{"terraform-provider-", "terraform-provisioner-"}, PluginSide: providerSide,
		Versions: []string{"Terraform v", "Terraform version: "}, Signs: []string{"Terraform encountered"},
		DebugLog: "TF_LOG=debug", LogVariables: []string{"TF_LOG", "TF_LOG_PROVIDER"},
	},
	{
		Name: OpenTofu, Title: "OpenTofu", Command: "tofu", Module: "github.com/opentofu/opentofu",
		Plugins:  []string{"opentofu-provider-"},
		Versions: []string{"OpenTofu v", "OpenTofu version: "}, Signs: []string{"OpenTofu encountered"},
		DebugLog: "TF_LOG=debug", LogVariables: []string{"TF_LOG", "TF_LOG_PROVIDER"}, HidesStderrFrom: "1.11.0",
	},
	{
		Name: TFLint, Title: "TFLint", Module: "github.com/terraform-linters/tflint",
		Plugins: []string{"tflint-ruleset-"}, PluginSide: []string{"host2plugin.(*GRPCServer)."},
		Versions: []string{"TFLint version "}, Signs: []string{"Failed to check ruleset"}, AfterCrash: "TFLint crashed",
		DebugLog: "TFLINT_LOG=debug", LogVariables: []string{"TFLINT_LOG"}, HidesStderrFrom: "0",
		WhenSilent: "If tflint printed nothing, check that the folder has .tf files, or use --recursive.",
	},
	{
		Name: "packer", Title: "Packer", Module: "github.com/hashicorp/packer", Shared: []string{"helper"},
		Plugins:  []string{"packer-plugin-", "packer-builder-", "packer-provisioner-", "packer-post-processor-"},
		Versions: []string{"Packer v", "Packer version: "}, DebugLog: "PACKER_LOG=1", LogVariables: []string{"PACKER_LOG"},
	},
	{
		Name: "vault", Title: "Vault", Module: "github.com/hashicorp/vault", Shared: []string{"helper", "plugins", "sdk", "api"},
		Plugins: []string{"vault-plugin-"}, Versions: []string{"Vault v"}, DebugLog: "-log-level=debug",
	},
	{
		Name: "nomad", Title: "Nomad", Module: "github.com/hashicorp/nomad", Shared: []string{"helper", "plugins", "api"},
		Plugins: []string{"nomad-driver-", "nomad-device-", "nomad-plugin-"}, Versions: []string{"Nomad v"}, DebugLog: "-log-level=debug",
	},
	{Name: "openbao", Title: "OpenBao", Command: "bao", Plugins: []string{"openbao-plugin-"}},
	{Name: "boundary", Title: "Boundary", Plugins: []string{"boundary-plugin-"}},
	{Name: "waypoint", Title: "Waypoint", Plugins: []string{"waypoint-plugin-"}},
	{Name: "steampipe", Title: "Steampipe", Plugins: []string{"steampipe-plugin-"}},
	{Name: "pulumi", Title: "Pulumi", Plugins: []string{"pulumi-resource-"}},
}

// Named returns the host with a name, or with an executable such as "tofu.exe" or
// "terraform_1.5.7". For any other program it returns the zero Host.
func Named(program string) Host {
	program = strings.ToLower(strings.TrimSpace(program))
	if OfPlugin(program).Name != "" {
		return Host{}
	}
	word := program[:strings.IndexFunc(program+".", func(r rune) bool { return r < 'a' || r > 'z' })]
	return find(func(h Host) bool { return word != "" && (word == h.Name || word == h.Command) })
}

// OfPlugin returns the usual host of a plugin with a name, or the zero Host.
func OfPlugin(name string) Host {
	const cut = 15 // the kernel keeps this much of a process's name
	return find(func(h Host) bool {
		return slices.ContainsFunc(h.Plugins, func(start string) bool {
			return strings.HasPrefix(name, start) || (len(name) == cut && strings.HasPrefix(start, name))
		})
	})
}

func find(is func(Host) bool) Host {
	if i := slices.IndexFunc(All, is); i >= 0 {
		return All[i]
	}
	return Host{}
}
