package main

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// A task is a vertex of the graph.
type task struct {
	name       string
	source     string // file:line
	attributes hcl.Attributes
	needs      []*task
}

func (t *task) Name() string { return "task." + t.name }

var (
	fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "task", LabelNames: []string{"name"}}}}
	taskSchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "run", Required: true}, {Name: "each"}, {Name: "after"}}}
)

// parse returns a file's tasks, linked to those that they refer to.
func parse(filename string, src []byte) ([]*task, error) {
	file, diags := hclsyntax.ParseConfig(src, filename, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	content, diags := file.Body.Content(fileSchema)
	var tasks []*task
	byName := map[string]*task{}
	for _, block := range content.Blocks {
		body, more := block.Body.Content(taskSchema)
		diags = diags.Extend(more)
		t := &task{name: block.Labels[0], source: fmt.Sprintf("%s:%d", filename, block.DefRange.Start.Line), attributes: body.Attributes}
		if byName[t.name] != nil {
			return nil, fmt.Errorf("%s: there are two tasks named %q", t.source, t.name)
		}
		tasks, byName[t.name] = append(tasks, t), t
	}
	if diags.HasErrors() {
		return nil, diags
	}
	if len(tasks) == 0 {
		return nil, fmt.Errorf("%s has no task block", filename)
	}
	for _, t := range tasks {
		if err := t.link(byName); err != nil {
			return nil, err
		}
	}
	return tasks, nil
}

func (t *task) link(byName map[string]*task) error {
	for _, attribute := range t.attributes {
		for _, reference := range attribute.Expr.Variables() {
			if reference.RootName() != "task" || len(reference) < 2 {
				continue
			}
			step, _ := reference[1].(hcl.TraverseAttr)
			switch other := byName[step.Name]; {
			case other == nil:
				return fmt.Errorf("%s: there is no task named %q", reference.SourceRange(), step.Name)
			case other.reaches(t):
				return fmt.Errorf("%s: %s depends on itself", reference.SourceRange(), t.Name())
			default:
				t.needs = append(t.needs, other)
			}
		}
	}
	return nil
}

func (t *task) reaches(target *task) bool {
	return t == target || slices.ContainsFunc(t.needs, func(next *task) bool { return next.reaches(target) })
}

var functions = map[string]function.Function{
	"sensitive": function.New(&function.Spec{
		Params: []function.Parameter{{Type: cty.String}}, Type: function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return args[0].Mark("sensitive"), nil },
	}),
	"unknown": function.New(&function.Spec{
		Type: function.StaticReturnType(cty.List(cty.String)),
		Impl: func(_ []cty.Value, t cty.Type) (cty.Value, error) { return cty.UnknownVal(t), nil },
	}),
}
