package hosts

import "testing"

func TestNamed(t *testing.T) {
	for program, want := range map[string]string{
		"tofu\n": "opentofu", "opentofu": "opentofu", "Terraform.exe": "terraform", "terraform_1.5.7": "terraform", "tflint": "tflint",
		"terraform-provi": "", "tflint-ruleset-aws": "", "aws-vault": "", "terraformer": "terraformer", "terraforming": "", "": "",
	} {
		if got := Named(program).Name; got != want {
			t.Errorf("%q: got %q, want %q", program, got, want)
		}
	}
}

func TestOfPlugin(t *testing.T) {
	for name, want := range map[string]string{
		"terraform-provider-aws": "terraform", "terraform-provi": "terraform", "packer-plugin-a": "packer", "terraform": "",
	} {
		if got := OfPlugin(name).Name; got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}
