package main

import (
	"strings"

	"github.com/terraform-linters/tflint-plugin-sdk/hclext"
	"github.com/terraform-linters/tflint-plugin-sdk/tflint"
)

// ownerProblem has the bug: it takes for granted that an owner has an "@".
func ownerProblem(owner string) string {
	if domain := strings.Split(owner, "@")[1]; domain != "example.com" {
		return "the owner must have an address at example.com"
	}
	return ""
}

func nameProblem(name string) string {
	if name != strings.ToLower(name) {
		return "the name must be in lower case"
	}
	return ""
}

// A queueRule checks one attribute of every acme_queue. It is an ordinary
// rule, and knows nothing of the guard.
type queueRule struct {
	tflint.DefaultRule
	name, attribute string
	problem         func(value string) string
}

func (r *queueRule) Name() string              { return r.name }
func (r *queueRule) Enabled() bool             { return true }
func (r *queueRule) Severity() tflint.Severity { return tflint.WARNING }

func (r *queueRule) Check(runner tflint.Runner) error {
	schema := &hclext.BodySchema{Attributes: []hclext.AttributeSchema{{Name: r.attribute}}}
	queues, err := runner.GetResourceContent("acme_queue", schema, nil)
	if err != nil {
		return err
	}
	for _, queue := range queues.Blocks {
		attr, ok := queue.Body.Attributes[r.attribute]
		if !ok {
			continue
		}
		err := runner.EvaluateExpr(attr.Expr, func(value string) error {
			if problem := r.problem(value); problem != "" {
				return runner.EmitIssue(r, problem, attr.Expr.Range())
			}
			return nil
		}, nil)
		if err != nil {
			return err
		}
	}
	return nil
}
