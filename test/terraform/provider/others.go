package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/plugsafe/plugsafe/recover/tfguard"
)

// cutBar ends in the middle of a character.
const cutBar = "progress ██\xe2\x96"

type zone struct{}

func (zone) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "acme_zone"
}
func (zone) Schema(context.Context, datasource.SchemaRequest, *datasource.SchemaResponse) {}
func (zone) Read(context.Context, datasource.ReadRequest, *datasource.ReadResponse) {
	step("data", "")
}

type shout struct{}

func (shout) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "shout"
}

func (shout) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{Parameters: []function.Parameter{function.StringParameter{Name: "text"}}, Return: function.StringReturn{}}
}

func (shout) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var text string
	resp.Error = req.Arguments.Get(ctx, &text)
	step("function", "", text)
	resp.Error = resp.Result.Set(ctx, text+"!")
}

type lease struct{}

func (lease) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "acme_lease"
}
func (lease) Schema(context.Context, ephemeral.SchemaRequest, *ephemeral.SchemaResponse) {}
func (lease) Open(context.Context, ephemeral.OpenRequest, *ephemeral.OpenResponse) {
	step("ephemeral", "")
}

type purge struct{}

func (purge) Metadata(_ context.Context, _ action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = "acme_purge"
}
func (purge) Schema(context.Context, action.SchemaRequest, *action.SchemaResponse) {}
func (purge) ValidateConfig(context.Context, action.ValidateConfigRequest, *action.ValidateConfigResponse) {
	step("validate-action", "")
}

func (purge) ModifyPlan(context.Context, action.ModifyPlanRequest, *action.ModifyPlanResponse) {
	step("plan-action", "")
}

func (purge) Invoke(ctx context.Context, _ action.InvokeRequest, resp *action.InvokeResponse) {
	if helpers {
		defer tfguard.Recover(ctx, &resp.Diagnostics)
	}
	resp.SendProgress(action.InvokeProgressEvent{Message: cutBar})
	step("action", "")
}

func (queue) ListResourceConfigSchema(context.Context, list.ListResourceSchemaRequest, *list.ListResourceSchemaResponse) {
}

func (queue) ValidateListResourceConfig(context.Context, list.ValidateConfigRequest, *list.ValidateConfigResponse) {
	step("validate-list", "")
}

func (queue) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	stream.Results = func(push func(list.ListResult) bool) {
		result := req.NewListResult(ctx)
		result.DisplayName = cutBar
		result.Diagnostics.Append(result.Identity.SetAttribute(ctx, path.Root("name"), "jobs")...)
		if push(result) {
			step("list", "")
		}
	}
}
