package tflintguard

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/hcl/v2"
	"github.com/terraform-linters/tflint-plugin-sdk/hclext"
	"github.com/terraform-linters/tflint-plugin-sdk/terraform/lang/marks"
	"github.com/terraform-linters/tflint-plugin-sdk/tflint"
	"github.com/zclconf/go-cty/cty"

	"github.com/plugsafe/plugsafe/internal/diag/triage"
	"github.com/plugsafe/plugsafe/internal/testkit"
	"github.com/plugsafe/plugsafe/recover/internal/core"
)

func quietRuleSet(t *testing.T) *ruleSet {
	t.Setenv("PLUGSAFE_DIR", "off")
	g := core.New(core.Config{Logger: hclog.NewNullLogger()})
	return newRuleSet(g, &tflint.BuiltinRuleSet{Name: "test"}, options{})
}

// bindingHost binds a marked value to an expression. The protocol allows that,
// though today's tflint leaves such an expression unbound.
type bindingHost struct{ tflint.Runner }

func (bindingHost) GetModuleContent(*hclext.BodySchema, *tflint.GetModuleContentOption) (*hclext.BodyContent, error) {
	value := cty.TupleVal([]cty.Value{cty.StringVal("shown"), cty.StringVal("hunter2").Mark(marks.Sensitive)})
	attr := &hclext.Attribute{Expr: hclext.BindValue(value, hcl.StaticExpr(cty.DynamicVal, hcl.Range{}))}
	return &hclext.BodyContent{Blocks: hclext.Blocks{{Body: &hclext.BodyContent{Attributes: hclext.Attributes{"a": attr}}}}}, nil
}

func TestBoundSecretNeverShows(t *testing.T) {
	runner := &tracker{Runner: bindingHost{}}
	v := &visit{set: quietRuleSet(t), method: "Check"}
	err := v.answer(runner.follow(v, func() error {
		content, _ := runner.GetModuleContent(nil, nil)
		value, _ := content.Blocks[0].Body.Attributes["a"].Expr.Value(nil)
		panic(value.GoString())
	}))
	testkit.Contains(t, err.Error(), "shown", "[redacted]")
	testkit.Lacks(t, err.Error(), "hunter2")
}

func TestTooManySecretsWithholdTheMessage(t *testing.T) {
	s := quietRuleSet(t)
	for i := range maxSecrets {
		s.secrets.add(context.Background(), []string{strconv.Itoa(i)})
	}
	s.secrets.add(context.Background(), []string{"hunter2", "0"})
	err := s.call("NewRunner", func() error { panic("hunter2") })
	testkit.Contains(t, err.Error(), triage.Withheld)
	testkit.Lacks(t, err.Error(), "hunter2")
}

func TestMarkedInValueSkipsWhatHasNoText(t *testing.T) {
	value := cty.TupleVal([]cty.Value{cty.DynamicVal, cty.NullVal(cty.String), cty.UnknownVal(cty.Map(cty.Bool)), cty.UnknownVal(cty.String), cty.UnknownVal(cty.Number), cty.True})
	if got := markedInValue(nil, value.Mark(marks.Sensitive), false); !slices.Equal(got, []string{"true"}) {
		t.Errorf("got %q", got)
	}
	if got := markedInValue(nil, cty.NilVal, true); got != nil {
		t.Errorf("got %q", got)
	}
}
