package core

import (
	"runtime/debug"
	"testing"

	"github.com/plugsafe/plugsafe/diag"
)

func TestTheVersionComesFromTheBestSource(t *testing.T) {
	const commit = "4c1d2e3f4a5b6c7d8e9f4c1d2e3f4a5b6c7d8e9f"
	for _, tc := range []struct{ file, flags, module, want string }{
		{"terraform-provider-random_v3.6.0_x5", "-X main.version=1.0.0", "v1.3.2", "3.6.0"},
		{"packer-plugin-my_vm_v1.2.0-rc1_x5.0_linux_amd64", "", "(devel)", "1.2.0-rc1"},
		{"acme_v2", "-s -w -X 'main.version=v2.1.0' -X main.commit=1.2", "v1.3.2", "v2.1.0"},
		{"acme", "-X=example.com/acme/version.ProviderVersion=5.0.1", "", "5.0.1"},
		{"acme", "-X main.version=dev -X example.com/sdk.Version=9.9.9", "v1.3.2", "v1.3.2"},
		{"acme", "", "v0.0.0-20260102030405-4c1d2e3f4a5b+dirty", ""},
		{"acme_v", "", "(devel)", ""},
	} {
		b := diag.Build{Name: tc.file}
		FillBuild(&b, &debug.BuildInfo{
			Main:     debug.Module{Version: tc.module},
			Settings: []debug.BuildSetting{{Key: "-ldflags", Value: tc.flags}, {Key: "vcs.revision", Value: commit}},
		})
		if b.Version != tc.want {
			t.Errorf("%+v gave %q", tc, b.Version)
		}
	}
}

func TestOnlySDKsAreListed(t *testing.T) {
	var b diag.Build
	FillBuild(&b, &debug.BuildInfo{Deps: []*debug.Module{
		{Path: "example.com/private", Version: "v1.0.0"},
		{Path: "github.com/hashicorp/go-plugin", Version: "v1.6.1", Replace: &debug.Module{Path: "/home/ann/fork"}},
		{Path: "github.com/hashicorp/terraform-plugin-sdk/v2", Version: "v2.33.0"},
	}})
	if want := "github.com/hashicorp/go-plugin@v1.6.1+replaced github.com/hashicorp/terraform-plugin-sdk/v2@v2.33.0"; b.SDKs != want {
		t.Errorf("got %q, want %q", b.SDKs, want)
	}
}
