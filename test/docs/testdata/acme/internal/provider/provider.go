// Package provider stands for the reader's framework provider.
package provider

import "github.com/hashicorp/terraform-plugin-framework/provider"

func New(string) func() provider.Provider { return nil }
