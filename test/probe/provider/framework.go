package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	ephemeralschema "github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	providerschema "github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type frameworkProvider struct{}

func (frameworkProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "acme"
}

func (frameworkProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema.Attributes = map[string]providerschema.Attribute{"url": providerschema.StringAttribute{Optional: true}}
}

func (frameworkProvider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var url types.String
	req.Config.GetAttribute(ctx, path.Root("url"), &url)
	configure(url.ValueString())
	resp.ResourceData = &object{}
}

func (frameworkProvider) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (frameworkProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return topic{} },
		func() resource.Resource { return &eager{} },
	}
}

func (frameworkProvider) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{func() ephemeral.EphemeralResource { return lease{} }}
}

func (frameworkProvider) Functions(context.Context) []func() function.Function {
	return []func() function.Function{
		func() function.Function { return first{} },
		func() function.Function { return join{} },
	}
}

type topic struct{}

type topicModel struct {
	Name     types.String      `tfsdk:"name"`
	Settings *string           `tfsdk:"settings_json"`
	Verbose  types.Bool        `tfsdk:"verbose"`
	Tags     []*string         `tfsdk:"tags"`
	Labels   map[string]string `tfsdk:"labels"`
	Extra    types.Dynamic     `tfsdk:"extra"`
	Limits   *limitsModel      `tfsdk:"limits"`
	Retry    []limitsModel     `tfsdk:"retry"`
	User     *string           `tfsdk:"user"`
	Group    *string           `tfsdk:"group"`
	Role     *string           `tfsdk:"role"`
}

type limitsModel struct {
	Most *int64 `tfsdk:"most"`
}

func (topic) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "acme_topic"
}

func (topic) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	limits := map[string]schema.Attribute{"most": schema.Int64Attribute{Optional: true}}
	resp.Schema.Attributes = map[string]schema.Attribute{
		"name":          schema.StringAttribute{Required: true},
		"settings_json": schema.StringAttribute{Optional: true},
		"verbose":       schema.BoolAttribute{Optional: true},
		"tags":          schema.ListAttribute{Optional: true, ElementType: types.StringType},
		"labels":        schema.MapAttribute{Optional: true, ElementType: types.StringType},
		"extra":         schema.DynamicAttribute{Optional: true},
		"limits":        schema.SingleNestedAttribute{Optional: true, Attributes: limits},
		"user":          schema.StringAttribute{Optional: true},
		"group":         schema.StringAttribute{Optional: true},
		"role":          schema.StringAttribute{Optional: true},
	}
	resp.Schema.Blocks = map[string]schema.Block{"retry": schema.ListNestedBlock{NestedObject: schema.NestedBlockObject{Attributes: limits}}}
}

func (topic) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, _ *resource.ModifyPlanResponse) {
	var name types.String
	req.Config.GetAttribute(ctx, path.Root("name"), &name)
	if name.IsUnknown() {
		bugUnknownName(name)
	}
}

func (topic) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m topicModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	if resp.Diagnostics.HasError() {
		return
	}
	bugEmptyString(m.Name.ValueString())
	if m.Settings != nil {
		bugJSONNull(*m.Settings)
	}
	bugOptionalSet(m.Verbose.ValueBool())
	bugNullElement(m.Tags)
	bugEmptyMap(m.Labels)
	bugDynamic(m.Extra)
	bugEmptyObject(m.Limits)
	bugEmptyNestedBlock(m.Retry)
	bugAbsent(m)
	resp.State.Raw = req.Plan.Raw
}

func (topic) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	bugImportID(req.ID)
	resp.State.SetAttribute(ctx, path.Root("name"), "imported")
}

func (topic) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var name string
	req.State.GetAttribute(ctx, path.Root("name"), &name)
	if name != "imported" {
		return
	}
	if err := bugNotFound(ctx); err != nil {
		resp.Diagnostics.AddError("Could not read", err.Error())
	}
}

func (topic) Update(context.Context, resource.UpdateRequest, *resource.UpdateResponse) {}
func (topic) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}

func bugUnknownName(name types.String) { used = name.ValueString()[:1] }

func bugNullElement(tags []*string) {
	for _, tag := range tags {
		used = *tag
	}
}

func bugEmptyMap(labels map[string]string) {
	if labels != nil {
		used = 100 / len(labels)
	}
}

func bugDynamic(extra types.Dynamic) {
	if items, ok := extra.UnderlyingValue().(types.Tuple); ok {
		used = items.Elements()[0]
	}
}

func bugEmptyObject(limits *limitsModel) {
	if limits != nil {
		used = *limits.Most
	}
}

func bugEmptyNestedBlock(blocks []limitsModel) {
	for _, block := range blocks {
		used = *block.Most
	}
}

func bugAbsent(m topicModel) {
	if m.User != nil && m.Group != nil {
		used = *m.Role
	}
}

// eager uses its client in validation, which Terraform does before Configure.
type eager struct {
	topic
	client *object
}

func (*eager) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "acme_eager"
}

func (e *eager) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	e.client, _ = req.ProviderData.(*object)
}

func (e *eager) ValidateConfig(context.Context, resource.ValidateConfigRequest, *resource.ValidateConfigResponse) {
	bugUnconfigured(e.client)
}

func (*eager) ImportState(_ context.Context, _ resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resp.Diagnostics.AddError("No import", "")
}

func bugUnconfigured(client *object) { used = client.body }

type lease struct{}

func (lease) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "acme_lease"
}

func (lease) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema.Attributes = map[string]ephemeralschema.Attribute{"uses": ephemeralschema.Int64Attribute{Required: true}}
}

func (lease) Open(ctx context.Context, req ephemeral.OpenRequest, _ *ephemeral.OpenResponse) {
	var uses int64
	req.Config.GetAttribute(ctx, path.Root("uses"), &uses)
	bugZero(uses)
}

func bugZero(uses int64) { used = 3600 / uses }

type first struct{}

func (first) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "first"
}

func (first) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition.Parameters = []function.Parameter{function.ListParameter{Name: "words", ElementType: types.StringType}}
	resp.Definition.Return = function.StringReturn{}
}

func (first) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var words []string
	resp.Error = req.Arguments.Get(ctx, &words)
	if resp.Error == nil {
		resp.Error = resp.Result.Set(ctx, bugInFunction(words))
	}
}

func bugInFunction(words []string) string { return words[0] }

type join struct{}

func (join) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "join"
}

func (join) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition.Parameters = []function.Parameter{function.StringParameter{Name: "separator"}}
	resp.Definition.VariadicParameter = function.StringParameter{Name: "parts"}
	resp.Definition.Return = function.StringReturn{}
}

func (join) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var separator string
	var parts []string
	resp.Error = req.Arguments.Get(ctx, &separator, &parts)
	if resp.Error == nil {
		resp.Error = resp.Result.Set(ctx, separator+bugNoVariadic(parts))
	}
}

func bugNoVariadic(parts []string) string { return parts[0] }
