// Package tflint shows that the guard does not change a real ruleset. The
// programs guarded and unguarded both serve tflint-ruleset-terraform.
package tflint
