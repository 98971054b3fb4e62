// Command provider is a Terraform provider with a bug and a Sentry reporter.
package main

import (
	"context"
	"log"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/plugsafe/plugsafe/recover/guard"
	"github.com/plugsafe/plugsafe/recover/tfguard"
	"github.com/plugsafe/plugsafe/report"
	"github.com/plugsafe/plugsafe/report/sentryreport"
)

func main() {
	// A real provider has its DSN built in. The test's changes with every run.
	sentry, err := sentryreport.New(sentryreport.Options{DSN: os.Getenv("ACME_TEST_DSN")})
	if err != nil {
		log.Fatal(err)
	}
	g := guard.New(guard.Options{IssueURL: "https://github.com/acme/acme", Name: "terraform-provider-acme", Version: "1.4.2", Reporters: []report.Reporter{sentry}})
	if err := tfguard.Serve6(g, "example.com/acme/acme", providerserver.NewProtocol6(acme{})); err != nil {
		log.Fatal(err)
	}
}

type acme struct{}

func (acme) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "acme"
}
func (acme) Schema(context.Context, provider.SchemaRequest, *provider.SchemaResponse)          {}
func (acme) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {}
func (acme) DataSources(context.Context) []func() datasource.DataSource                        { return nil }
func (acme) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return queue{} }}
}

type queue struct{}

type queueModel struct {
	Name    string `tfsdk:"name"`
	Retries *int64 `tfsdk:"retries"`
}

func (queue) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "acme_queue"
}

func (queue) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"name":    schema.StringAttribute{Required: true},
		"retries": schema.Int64Attribute{Optional: true},
	}
}

func (queue) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var q queueModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &q)...)
	if *q.Retries < 0 { // the bug: retries is optional
		panic("negative retries for " + q.Name)
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, &q)...)
}

func (queue) Read(context.Context, resource.ReadRequest, *resource.ReadResponse)       {}
func (queue) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
func (queue) Update(_ context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.State.Raw = req.Plan.Raw
}
