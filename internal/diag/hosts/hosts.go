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
	// Main is the folder of its package main, as the files of a trace show it.
	Main string
	// Plugins are the words with which its plugins' names start.
	Plugins []string
	// PluginPackage is the part of its plugins' import paths that names them, where
	// Plugins does not find that. A star stands for what follows the first of Plugins.
	PluginPackage string
	// BuildsIn is set if it runs some of those inside its own process. A plugin's code
	// on a stack then does not show which process failed.
	BuildsIn bool
	// Wraps is set if its plugins are built round another host's, whose code on a stack
	// then does not name the plugin.
	Wraps bool
	// PluginSide are parts of the names of functions that only its plugins run, and
	// HostSide those of the functions in Shared that only it runs.
	PluginSide, HostSide []string
	// PluginKeys stand straight before a plugin's name in its log, where Plugins
	// does not find that. If other programs log them too, CommonKeys is set, and they
	// count only after one of its Signs.
	PluginKeys []string
	CommonKeys bool
	// Recovers are parts of the names of its functions, or its SDK's, that recover a
	// panic, print it and go on.
	Recovers []string
	// Recovered is what it says straight before the message of a panic that a plugin survived.
	Recovered string
	// Quits are those that print a panic and end the process, and Relays those that
	// panic with a plugin's error.
	Quits, Relays []string
	// Exits are its own words for go-plugin's "plugin process exited", and Losses
	// those for a plugin that it finds gone.
	Exits, Losses []string
	// Versions are the words that it prints straight before its own version.
	Versions []string
	// BelowVersion is what it prints two lines below a bare "Version" of its own.
	BelowVersion string
	// Signs are other phrases that only it prints.
	Signs []string
	// AfterCrash is what it prints below a trace of its own.
	AfterCrash string
	// SharesBanner is set if some versions print its "CRASH" banner for a plugin's panic too.
	SharesBanner bool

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
		Name: Terraform, Title: "Terraform", Module: "github.com/hashicorp/terraform", Shared: []string{"helper", "plugin", "builtin", "vendor"},
		Plugins: []string{"terraform-provider-", "terraform-provisioner-"}, PluginSide: providerSide,
		Versions: []string{"Terraform v", "Terraform version: "}, Signs: []string{"Terraform encountered", "eval: *terraform."},
		SharesBanner: true, Recovers: []string{"cty/function.errorForPanic"}, Quits: []string{"logging.PanicHandler"},
		DebugLog: "TF_LOG=debug", LogVariables: []string{"TF_LOG", "TF_LOG_PROVIDER"},
	},
	{
		Name: OpenTofu, Title: "OpenTofu", Command: "tofu", Module: "github.com/opentofu/opentofu",
		Plugins: []string{"opentofu-provider-"}, Quits: []string{"logging.panicHandler"},
		Versions: []string{"OpenTofu v", "OpenTofu version: "}, Signs: []string{"OpenTofu encountered"},
		DebugLog: "TF_LOG=debug", LogVariables: []string{"TF_LOG", "TF_LOG_PROVIDER"}, HidesStderrFrom: "1.11.0",
	},
	{
		Name: TFLint, Title: "TFLint", Module: "github.com/terraform-linters/tflint",
		Plugins: []string{"tflint-ruleset-"}, PluginSide: []string{"host2plugin.(*GRPCServer)."},
		Versions: []string{"TFLint version "}, Signs: []string{"Failed to check ruleset", "TFLint versions"}, AfterCrash: "TFLint crashed",
		DebugLog: "TFLINT_LOG=debug", LogVariables: []string{"TFLINT_LOG"}, HidesStderrFrom: "0",
		WhenSilent: "If tflint printed nothing, check that the folder has .tf files, or use --recursive.",
	},
	{
		Name: "packer", Title: "Packer", Module: "github.com/hashicorp/packer", Shared: []string{"helper", "vendor"},
		Plugins:  []string{"packer-plugin-", "packer-builder-", "packer-provisioner-", "packer-post-processor-"},
		Versions: []string{"Packer v", "Packer version: "}, DebugLog: "PACKER_LOG=1", LogVariables: []string{"PACKER_LOG"},
		SharesBanner: true, Relays: []string{").checkExit", "rpc.(*commonClient).ConfigSpec"}, Signs: []string{"Builds finished", "' errored"},
		PluginSide: []string{
			"rpc.(*BuilderServer).", "rpc.(*ProvisionerServer).", "rpc.(*PostProcessorServer).",
			"/packer/builder/", "/packer/provisioner/", "/packer/post-processor/", "/multistep.",
		},
	},
	{
		Name: "vault", Title: "Vault", Module: "github.com/hashicorp/vault", Shared: []string{"helper", "plugins", "sdk", "api"},
		Plugins: []string{"vault-plugin-"}, BuildsIn: true, Losses: []string{"plugin is shut down"},
		PluginSide: []string{"(*backendGRPCPluginServer).", "dbplugin.(*gRPCServer).", "dbplugin/v5.(*gRPCServer)."},
		HostSide:   []string{"(*gRPCSystemViewServer).", "(*GRPCStorageServer)."},
		Versions:   []string{"Vault v"}, DebugLog: "-log-level=debug",
	},
	{
		Name: "nomad", Title: "Nomad", Module: "github.com/hashicorp/nomad", Shared: []string{"helper", "plugins", "api", "vendor"},
		Plugins: []string{"nomad-driver-", "nomad-device-", "nomad-plugin-"}, PluginKeys: []string{" driver="}, CommonKeys: true,
		PluginSide: []string{"(*driverPluginServer).", "(*devicePluginServer).", "(*grpcExecutorServer)."},
		Signs:      []string{"client.driver_mgr", "client.alloc_runner"}, Losses: []string{"Reattachment process not found"},
		Recovers: []string{"scheduler.(*GenericScheduler).Process.func1", "scheduler.(*SystemScheduler).Process.func1"},
		Versions: []string{"Nomad v"}, DebugLog: "-log-level=debug",
	},
	{Name: "nomad-autoscaler", Title: "Nomad Autoscaler", Module: "github.com/hashicorp/nomad-autoscaler", Shared: []string{"plugins", "sdk"}},
	{
		Name: "openbao", Title: "OpenBao", Command: "bao", Module: "github.com/openbao/openbao", Shared: []string{"helper", "plugins", "sdk", "api"},
		Plugins: []string{"openbao-plugin-"}, BuildsIn: true, Versions: []string{"OpenBao v"}, DebugLog: "-log-level=debug",
	},
	{Name: "boundary", Title: "Boundary", Module: "github.com/hashicorp/boundary", Shared: []string{"sdk", "api"}, Plugins: []string{"boundary-plugin-"}},
	{Name: "waypoint", Title: "Waypoint", Module: "github.com/hashicorp/waypoint", Shared: []string{"builtin"}, Plugins: []string{"waypoint-plugin-"}},
	{
		Name: "steampipe", Title: "Steampipe", Module: "github.com/turbot/steampipe", Plugins: []string{"steampipe-plugin-"},
		Recovers: []string{"/steampipe-plugin-sdk/"}, Versions: []string{"Steampipe v", "steampipe version "},
		Recovered: "failed with panic ", Signs: []string{"SQLSTATE HV000"}, DebugLog: "STEAMPIPE_LOG_LEVEL=debug",
	},
	{
		Name: "pulumi", Title: "Pulumi", Module: "github.com/pulumi/pulumi", Shared: []string{"sdk", "vendor", "pkg/v3/resource/provider", "pkg/v3/codegen"},
		Plugins: []string{"pulumi-resource-"}, Wraps: true, PluginSide: []string{"/pulumi-terraform-bridge/", "._ResourceProvider_"},
		Signs: []string{"pulumi:pulumi:Stack", "pulumi-terraform-bridge"}, Losses: []string{"exited prematurely"}, DebugLog: "--logtostderr -v=9",
		Main: "/pkg/cmd/pulumi/", Quits: []string{"main.panicHandler"}, Versions: []string{"Pulumi Version: "}, PluginPackage: "/pulumi-*/provider",
		BelowVersion: "Go Compiler",
	},
	{
		Name: "grafana", Title: "Grafana", Module: "github.com/grafana/grafana",
		PluginKeys: []string{"logger=plugin.", " plugin.", "pluginId=", "pluginID="},
		Signs:      []string{"plugin.downstreamError", "Failed to query data"},
		PluginSide: []string{"grafana-plugin-sdk-go/backend.(*dataSDKAdapter).", "grafana-plugin-sdk-go/backend/grpcplugin.(*dataGRPCServer)."},
		Recovers:   []string{"grafana-plugin-sdk-go/backend.handlePanic", "grafana/pkg/middleware.Recovery"}, DebugLog: "GF_LOG_LEVEL=debug",
	},
	{
		Name: "mattermost", Title: "Mattermost", Module: "github.com/mattermost/mattermost/server", Shared: []string{"public"},
		PluginKeys: []string{"plugin_id=", `"plugin_id":`, "unable to start plugin:"},
		PluginSide: []string{"plugin.(*hooksRPCServer)."}, Losses: []string{"Health check failed for plugin"},
	},
	{
		Name: "velero", Title: "Velero", Module: "github.com/vmware-tanzu/velero", Shared: []string{"pkg/plugin", "vendor"},
		Plugins: []string{"velero-plugin-"}, PluginKeys: []string{"cmd=/plugins/", `cmd="/plugins/`},
		PluginSide: []string{"VolumeSnapshotterGRPCServer).", "ObjectStoreGRPCServer).", "ItemActionGRPCServer)."},
		Recovers:   []string{"framework/common.HandlePanic", "framework.handlePanic"}, Recovered: "plugin panicked: ",
		Losses: []string{"Plugin process exited - restarting"}, DebugLog: "--log-level=debug",
	},
	// These are the hosts' earlier homes.
	{Name: TFLint, Title: "TFLint", Module: "github.com/wata727/tflint"},
	{Name: "packer", Title: "Packer", Module: "github.com/mitchellh/packer", Shared: []string{"helper", "vendor"}},
	{Name: "mattermost", Title: "Mattermost", Module: "github.com/mattermost/mattermost-server", Shared: []string{"plugin", "model", "shared", "vendor"}},
	{Name: "velero", Title: "Velero", Module: "github.com/heptio/velero", Shared: []string{"pkg/plugin", "vendor"}},
	// These run Terraform or its providers.
	{Name: "terraformer", Title: "Terraformer", Module: "github.com/GoogleCloudPlatform/terraformer"},
	{Name: "terragrunt", Title: "Terragrunt", Module: "github.com/gruntwork-io/terragrunt", Versions: []string{"terragrunt version "}, DebugLog: "TF_LOG=debug"},
	{
		Name: "upjet", Title: "Upjet", Module: "github.com/crossplane/upjet", BuildsIn: true,
		Exits: []string{"Terraform provider process error"}, DebugLog: "--debug",
	},
}

// Recovers are functions of common libraries that recover a panic, print it and go on.
var Recovers = []string{"net/http.(*conn).serve.func", "go-grpc-middleware"}

// Prints are those that print a panic's stack with themselves as its first frame.
var Prints = []string{"k8s.io/apimachinery/pkg/util/runtime.logPanic"}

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

// OfFunction returns the host whose own code a function is, or the zero Host.
func OfFunction(function string) Host {
	for i := range All {
		h := &All[i]
		rest, inModule := strings.CutPrefix(function, h.Module+"/")
		if !inModule {
			continue
		}
		if major, below, _ := strings.Cut(rest, "/"); strings.TrimRight(major, "0123456789") == "v" {
			rest = below
		}
		isShared := slices.ContainsFunc(h.Shared, func(folder string) bool { return strings.HasPrefix(rest, folder) })
		if !isShared || slices.ContainsFunc(h.HostSide, func(part string) bool { return strings.Contains(rest, part) }) {
			return *h
		}
	}
	return Host{}
}

// OfMain returns the host whose package main a file is in, or the zero Host.
func OfMain(file string) Host {
	return find(func(h Host) bool { return h.Main != "" && strings.Contains(file, h.Main) })
}

// PluginOfPackage returns the plugin that an import path names by a host's PluginPackage, or "".
func PluginOfPackage(path string) string {
	for i := range All {
		before, after, _ := strings.Cut(All[i].PluginPackage, "*")
		_, rest, _ := strings.Cut(path+"/", before)
		name, _, found := strings.Cut(rest, after+"/")
		if before != "" && found && !strings.Contains(name, "/") {
			return All[i].Plugins[0] + name
		}
	}
	return ""
}

func find(is func(Host) bool) Host {
	if i := slices.IndexFunc(All, is); i >= 0 {
		return All[i]
	}
	return Host{}
}
