package main

import (
	"context"
	"strings"

	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/packer-plugin-sdk/packer"
	"github.com/zclconf/go-cty/cty"
)

type provisioner struct{ settings }

func (*provisioner) ConfigSpec() hcldec.ObjectSpec { return spec("user") }

func (p *provisioner) Prepare(raw ...any) error { return p.Configure(raw...) }

func (p *provisioner) Provision(_ context.Context, ui packer.Ui, _ packer.Communicator, _ map[string]any) error {
	ui.Say("Adding a user to the group " + strings.Split(p.settings["user"], ":")[1]) // the bug: no colon
	return nil
}

type postProcessor struct{ settings }

func (*postProcessor) ConfigSpec() hcldec.ObjectSpec { return spec("tag") }

func (p *postProcessor) PostProcess(_ context.Context, ui packer.Ui, image packer.Artifact) (packer.Artifact, bool, bool, error) {
	ui.Say("Tagging the image as " + strings.Split(p.settings["tag"], "=")[1]) // the bug: no equals sign
	return image, true, false, nil
}

type datasource struct{ settings }

func (*datasource) ConfigSpec() hcldec.ObjectSpec { return spec("name") }

func (*datasource) OutputSpec() hcldec.ObjectSpec { return spec("release") }

func (d *datasource) Execute() (cty.Value, error) {
	release := strings.Split(d.settings["name"], "-")[1] // the bug: no hyphen
	return cty.ObjectVal(map[string]cty.Value{"release": cty.StringVal(release)}), nil
}

// settings keep the example short. A real plugin decodes into a struct, and
// generates its spec.
type settings map[string]string

func (s *settings) Configure(raw ...any) error {
	*s = settings{}
	for _, r := range raw {
		if block, ok := r.(cty.Value); ok {
			for name, value := range block.AsValueMap() {
				if value.IsKnown() {
					(*s)[name] = value.AsString() // the bug: a setting that is left out is null
				}
			}
		}
	}
	return nil
}

func spec(names ...string) hcldec.ObjectSpec {
	attributes := hcldec.ObjectSpec{}
	for _, name := range names {
		attributes[name] = &hcldec.AttrSpec{Name: name, Type: cty.String}
	}
	return attributes
}
